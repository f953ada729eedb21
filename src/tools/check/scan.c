/* Looks for secrets that the policy leaves readable in the workspace. */
#include "host/secret_files/copy.h"
#include "lib/base/directory.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/protected.h"
#include "lib/policy/secret_value.h"
#include "lib/policy/verdict.h"
#include "tools/check/lint.h"

#include <fcntl.h>

enum {
    MOST_ENTRIES = 1000000,
    MOST_DEPTH = 64,
    MOST_KEY_BYTES = 16384,
};

struct scan {
    struct subject subject;
    size_t entries;
    bool incomplete;
};

/* What kind of secret a file holds, or NULL. */
static const char *classify(const char *path)
{
    static const char *const kinds[] = {
        [SECRET_FILE_DOTENV] = "an environment file",
        [SECRET_FILE_WHOLE] = "a store of credentials",
        [SECRET_FILE_VARIABLES] = "an environment file",
        [SECRET_FILE_SCRIPT] = "a script that sets secrets",
        [SECRET_FILE_NPMRC] = "settings with a credential",
        [SECRET_FILE_YARNRC] = "settings with a credential",
        [SECRET_FILE_TFVARS] = "variables with a credential",
        [SECRET_FILE_AGENT] = "settings with a key",
        [SECRET_FILE_KEY] = "a private key",
        [SECRET_FILE_ACCOUNT] = "a service account's key",
    };
    enum secret_file kind = secret_file_kind(path);
    autobuf struct buf content = {0};
    if (kind == SECRET_FILE_NONE && read_real_file(path, MOST_KEY_BYTES, &content)) {
        if (ends_with(path, ".json") && strstr(buf_text(&content), "PRIVATE KEY-----"))
            return kinds[SECRET_FILE_ACCOUNT];
        if (!secret_file_is_example(path_name(path)) && has_known_token(buf_text(&content)))
            return "a file with a token";
    }
    /* With no policy, a reference to a variable is no secret. */
    return kind != SECRET_FILE_NONE && secret_copy_differs(NULL, kind, path) ? kinds[kind] : NULL;
}

static void scan_file(const struct scan *scan, const char *path)
{
    const struct policy *policy = scan->subject.policy;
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
    struct subject located = scan->subject;
    located.file = path;
    bool known = secret_file_kind(path) != SECRET_FILE_NONE;
    lint_at(&located, LINT_READABLE_SECRET, "", fix.data, "%s, readable %s%s", kind,
            rule    ? "by "
            : known ? "since git tracks it or a sandbox made it"
                    : "since its name is not one of a key",
            rule ? rule : "");
}

static void scan_directory(struct scan *scan, const char *directory, int depth)
{
    autostrv struct strv names = {0};
    bool is_over = depth > MOST_DEPTH || scan->entries > MOST_ENTRIES;
    scan->incomplete |= is_over;
    if (is_over || list_names(AT_FDCWD, directory, &names) < 0)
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
    struct scan scan = {.subject = {.policy = policy, .found = found}};
    if (policy->workspace)
        scan_directory(&scan, policy->workspace, 0);
    if (scan.incomplete)
        lint_at(&scan.subject, LINT_SCAN_INCOMPLETE, "", NULL,
                "the workspace has over %d entries or %d levels", MOST_ENTRIES, MOST_DEPTH);
}
