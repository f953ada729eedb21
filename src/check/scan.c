/* Looks for secrets that the policy leaves readable in the workspace. */
#include "base/directory.h"
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "check/lint.h"
#include "policy/protected.h"
#include "policy/verdict.h"
#include "settings/settings.h"

#include <fcntl.h>

enum {
    MOST_ENTRIES = 1000000,
    MOST_DEPTH = 64,
    HEAD_BYTES = 64 << 10,
};

struct scan {
    const struct subject *subject;
    size_t entries;
    bool incomplete;
};

/* A value such as ${NPM_TOKEN} only names a variable. */
static bool has_npm_credential(const char *text)
{
    autostrv struct strv lines = {0};
    strv_split(&lines, text, "\r\n");
    for_each_string (line, &lines) {
        const char *scheme = strstr(*line, "://");
        bool in_url = scheme && memchr(scheme + 3, '@', strcspn(scheme + 3, "/"));
        if (!strstr(*line, "${") &&
            (in_url || strstr(*line, "_auth") || strstr(*line, "_password")))
            return true;
    }
    return false;
}

/* What kind of secret a file holds, or NULL. */
static const char *classify(const char *path)
{
    const char *name = path_name(path);
    bool is_key = ends_with(name, ".pem") || ends_with(name, ".key");
    if (starts_with(name, ".env"))
        return starts_with(name, ".envrc") || settings_is_example_env(name) ? NULL
                                                                            : "an environment file";
    if (streq(name, ".pypirc"))
        return "credentials for publishing packages";
    autobuf struct buf content = {0};
    if ((!is_key && !ends_with(name, ".json") && !streq(name, ".npmrc")) ||
        !read_regular(path, HEAD_BYTES, &content))
        return NULL;
    const char *text = buf_text(&content);
    if (is_key)
        return strstr(text, "-----BEGIN ") && !strstr(text, "PRIVATE KEY") ? NULL : "a private key";
    if (streq(name, ".npmrc"))
        return has_npm_credential(text) ? "npm settings with a credential" : NULL;
    bool named = ends_with(name, "service-account.json") || ends_with(name, "service_account.json");
    bool typed = strstr(text, "\"service_account\"") && strstr(text, "\"private_key\"");
    return named || typed ? "a service account's key" : NULL;
}

static void scan_file(const struct scan *scan, const char *path)
{
    const struct policy *policy = scan->subject->policy;
    const char *kind = classify(path);
    if (!kind || policy_lists(policy, KEY_SECRET_FILE, path))
        return;
    struct verdict verdict = verdict_read(policy, path);
    if (!verdict_allows(&verdict))
        return;
    autofree char *rule = verdict.rule ? rule_describe(verdict.rule) : NULL;
    autobuf struct buf fix = {0};
    buf_add_text(&fix, "add it to filesystem.denyRead, or use --deny-read ");
    text_shell_quote(&fix, path);
    struct subject located = *scan->subject;
    located.file = path;
    lint_at(&located, LINT_READABLE_SECRET, "", fix.data, "%s, readable %s%s", kind,
            rule ? "by " : "since no rule hides it", rule ? rule : "");
}

static void scan_directory(struct scan *scan, const char *directory, int depth)
{
    autostrv struct strv names = {0};
    scan->incomplete |= depth > MOST_DEPTH || scan->entries > MOST_ENTRIES;
    if (depth > MOST_DEPTH || scan->entries > MOST_ENTRIES ||
        list_names(AT_FDCWD, directory, &names) < 0)
        return;
    scan->entries += names.count;
    for_each_string (name, &names) {
        autofree char *path = path_join(directory, *name);
        autofree char *inside = xasprintf("%s/", *name);
        struct stat status;
        if (lstat(path, &status) < 0)
            continue;
        if (S_ISREG(status.st_mode) && status.st_size > 0)
            scan_file(scan, path);
        else if (S_ISDIR(status.st_mode) && !streq(*name, ".git") &&
                 !protected_in_dependency(inside))
            scan_directory(scan, path, depth + 1);
    }
}

void check_workspace(const struct policy *policy, struct findings *found)
{
    const struct subject subject = {.policy = policy, .found = found};
    struct scan scan = {&subject, 0, false};
    if (policy->workspace)
        scan_directory(&scan, policy->workspace, 0);
    if (scan.incomplete)
        lint_at(&subject, LINT_SCAN_INCOMPLETE, "", NULL,
                "the workspace has over %d entries or %d levels", MOST_ENTRIES, MOST_DEPTH);
}
