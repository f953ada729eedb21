#include "host/settings/srt_defaults.h"

#include "host/settings/dirs.h"
#include "host/settings/settings.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"
#include "lib/policy/verdict.h"

#include <sys/stat.h>

#define SHARED_TMP "/tmp/claude"
/* PROXY_HTTP_PORT and PROXY_SOCKS_PORT of host/sandbox/launch.h. */
#define HTTP_URL "http://localhost:3128"
#define SOCKS_URL "socks5h://localhost:1080"
#define DIRECT "localhost,127.0.0.1,::1,169.254.0.0/16,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"

enum {
    DEFAULT_DEPTH = 3,
    MOST_DEPTH = 10,
};

static const char *const variables[] = {
    "HTTP_PROXY=" HTTP_URL,
    "http_proxy=" HTTP_URL,
    "HTTPS_PROXY=" HTTP_URL,
    "https_proxy=" HTTP_URL,
    "ALL_PROXY=" HTTP_URL,
    "all_proxy=" HTTP_URL,
    "GRPC_PROXY=" HTTP_URL,
    "grpc_proxy=" HTTP_URL,
    "DOCKER_HTTP_PROXY=" HTTP_URL,
    "DOCKER_HTTPS_PROXY=" HTTP_URL,
    "FTP_PROXY=" SOCKS_URL,
    "ftp_proxy=" SOCKS_URL,
    "NO_PROXY=" DIRECT,
    "no_proxy=" DIRECT,
    "RSYNC_PROXY=localhost:1080",
    "CLOUDSDK_PROXY_TYPE=http",
    "CLOUDSDK_PROXY_PORT=3128",
    "CLOUDSDK_PROXY_ADDRESS=localhost",
};

/* The guard keeps git directories at any depth, so they are not here. */
static const char *const mandatory[] = {
    "/.gitconfig", "/.gitmodules",      "/.bashrc",        "/.bash_profile", "/.zshrc",
    "/.zprofile",  "/.profile",         "/.ripgreprc",     "/.mcp.json",     "/.vscode",
    "/.idea",      "/.claude/commands", "/.claude/agents",
};

char *srt_settings_path(void)
{
    autofree char *home = settings_home();
    return path_join(home, SRT_SETTINGS_FILE);
}

static struct rule *add(struct policy *policy, enum key key, const char *text)
{
    struct rule rule = {key, {LAYER_DEFAULT, NULL, "sandbox-runtime"}, .text = xstrdup(text)};
    if (key_type(key) == TYPE_PATH) {
        rule.real = real_path(text);
        rule.absent = access(rule.real, F_OK) < 0;
    }
    return policy_add(policy, &rule);
}

/* Anyone can make that name in /tmp, as a link to something of the user's too. */
static bool own_shared_tmp(void)
{
    struct stat status;
    return lstat(SHARED_TMP, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

/* Where the usual directory cannot be had, the private /dev/shm stands in. */
static void add_temporary(struct policy *policy)
{
    const char *directory = "/dev/shm";
    if (!policy_is_on(policy, KEY_LOCK_WRITE) && own_shared_tmp()) {
        add(policy, KEY_ALLOW_WRITE, SHARED_TMP);
        directory = SHARED_TMP;
    }
    struct verdict verdict = verdict_read(policy, "/tmp");
    if (verdict_allows(&verdict))
        add(policy, KEY_ALLOW_READ, "/tmp")->detail = json_pack("{sb}", "hostDirectory", true);
    static const char *const overrides[] = {"CLAUDE_TMPDIR", "CLAUDE_CODE_TMPDIR"};
    for_each_in (name, overrides) {
        const char *value = getenv(*name);
        directory = value && *value ? value : directory;
    }
    autofree char *assignment = xasprintf("TMPDIR=%s", directory);
    add(policy, KEY_SET_ENV, assignment);
}

static json_int_t search_depth(const char *file)
{
    autodocument struct document document = {0};
    struct stat status;
    if (!file || stat(file, &status) < 0 || !S_ISREG(status.st_mode) ||
        document_read(file, DOCUMENT_OPTIONAL, &document, &(struct error){0}) <= 0)
        return DEFAULT_DEPTH;
    json_int_t depth =
        json_integer_value(json_object_get(document.root, "mandatoryDenySearchDepth"));
    return depth < 1 ? DEFAULT_DEPTH : depth > MOST_DEPTH ? MOST_DEPTH : depth;
}

static bool holds_writable(const struct policy *policy, const char *directory)
{
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        if (rule_covers(grant, directory) || rule_reaches_below(grant, directory))
            return true;
    }
    return false;
}

static bool is_mandatory(const char *path)
{
    size_t len = strlen(path);
    for_each_in (name, mandatory) {
        size_t tail = strlen(*name);
        if (len >= tail && strcasecmp(path + len - tail, *name) == 0)
            return true;
    }
    return false;
}

static void search_directory(struct policy *policy, const char *directory, struct strv *deeper)
{
    if (!holds_writable(policy, directory))
        return;
    for_each_entry (entry, stream, directory) {
        const char *name = entry->d_name;
        if (streq_any(name, ".git", "node_modules"))
            continue;
        autofree char *path = path_join(directory, name);
        struct stat status;
        if (is_mandatory(path))
            add(policy, KEY_PROTECT, path);
        else if (entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN &&
                                             lstat(path, &status) == 0 && S_ISDIR(status.st_mode)))
            strv_add_owned(deeper, steal(path));
    }
}

/* Only the names that exist: a rule for all of them would stop a clone that holds one. */
static void protect_below(struct policy *policy, json_int_t depth)
{
    autostrv struct strv level = {0};
    strv_add(&level, policy->start);
    for (; depth > 0; depth--) {
        struct strv deeper = {0};
        for_each_string (directory, &level)
            search_directory(policy, *directory, &deeper);
        strv_free(&level);
        level = deeper;
    }
}

void srt_defaults_add(struct policy *policy, const char *settings_file)
{
    for_each_in (assignment, variables)
        add(policy, KEY_SET_ENV, *assignment);
    protect_below(policy, search_depth(settings_file));
    add_temporary(policy);
    /* Even while it is absent, or one run could write the policy of the next. */
    autofree char *usual = srt_settings_path();
    add(policy, KEY_PROTECT, usual);
}
