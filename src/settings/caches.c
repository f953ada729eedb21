/* Package caches. Each workspace has its own, so a sandbox cannot poison the host's or another's.
 * Everything inside one was written by a sandbox: no link in there is ever followed. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/verdict.h"
#include "settings/dirs.h"
#include "settings/gitfiles.h"
#include "settings/loader.h"

#include <fcntl.h>
#include <sys/stat.h>

static const char rule_name[] = ORIGIN_PACKAGE_CACHE;
static const char in_private_tmp[] = "/tmp/.bawn-cache";

static const struct {
    const char *variable;
    const char *directory;
    /* Otherwise the tool follows XDG_CACHE_HOME, or a setting of the project's that must stand. */
    bool only_if_inherited;
} variables[] = {
    {"XDG_CACHE_HOME", "xdg", false},
    {"npm_config_cache", "npm", false},
    {"NPM_CONFIG_CACHE", "npm", true},
    {"YARN_GLOBAL_FOLDER", "yarn", false},
    {"YARN_CACHE_FOLDER", "yarn-cache", true},
    {"PNPM_HOME", "pnpm", false},
    {"BUN_INSTALL_CACHE_DIR", "bun", false},
    {"DENO_DIR", "deno", true},
    {"PIP_CACHE_DIR", "pip", false},
    {"UV_CACHE_DIR", "uv", false},
    {"POETRY_CACHE_DIR", "poetry", true},
    {"CARGO_HOME", "cargo", false},
    {"GOPATH", "go", false},
    {"GOMODCACHE", "go/pkg/mod", false},
    {"GOCACHE", "go-build", false},
    {"GRADLE_USER_HOME", "gradle", false},
    {"MAVEN_USER_HOME", "maven", false},
    {"NUGET_PACKAGES", "nuget", false},
    {"CCACHE_DIR", "ccache", false},
    /* Chromium does not start without a profile, and the user's own is hidden. */
    {"CHROME_CONFIG_HOME", "chromium", false},
};

/* Tools that keep their configuration beside their cache find the user's through links. */
static const struct tool_home {
    const char *variable;
    const char *usual;
    const char *directory;
    const char *files[4];
} tool_homes[] = {
    {"CARGO_HOME", ".cargo", "cargo", {"config.toml", "config", "credentials.toml"}},
    {"GRADLE_USER_HOME",
     ".gradle",
     "gradle",
     {"gradle.properties", "init.gradle", "init.gradle.kts", "init.d"}},
};

static void point_tools_at(struct policy *policy, const char *root)
{
    autobuf struct buf text = {0};
    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        if (variables[i].only_if_inherited && !getenv(variables[i].variable))
            continue;
        buf_truncate(&text, 0);
        buf_printf(&text, "%s=%s/%s", variables[i].variable, root, variables[i].directory);
        add_default(policy, KEY_SET_ENV, rule_name, text.data);
    }
    /* Maven splits its options at spaces. Those of the user's that hold a password stay outside. */
    const char *options = getenv("MAVEN_OPTS");
    if (options && (strcasestr(options, "password") || strcasestr(options, "token") ||
                    verdict_env(policy, "MAVEN_OPTS", options).outcome != OUTCOME_ALLOW))
        options = NULL;
    buf_truncate(&text, 0);
    buf_printf(&text, "MAVEN_OPTS=%s%s-Dmaven.repo.local=%s/maven/repository",
               options ? options : "", options ? " " : "",
               strpbrk(root, " \t") ? in_private_tmp : root);
    add_default(policy, KEY_SET_ENV, rule_name, text.data);
}

void caches_add(struct loader *loader)
{
    struct policy *policy = loader->policy;
    autofree char *own = settings_cache_path("");
    autofree char *real = resolve_path(&loader->resolver, own, NULL);
    autofree char *id =
        settings_workspace_id(policy->workspace ? policy->workspace : policy->start);
    struct rule grant = {.key = KEY_ALLOW_WRITE, .origin = {LAYER_DEFAULT, NULL, rule_name}};
    grant.text = xasprintf("%s/workspaces/%s", real, id);
    grant.real = xstrdup(grant.text);
    point_tools_at(policy, grant.text);
    policy_add(policy, &grant);
}

static int enter(int parent, const char *name)
{
    int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, name, flags);
    if (fd >= 0 || errno != ENOENT || (mkdirat(parent, name, 0700) < 0 && errno != EEXIST))
        return fd;
    return openat(parent, name, flags);
}

static int open_root(const char *root)
{
    autofree char *holder = path_parent(root);
    autoclose int parent = enter(AT_FDCWD, holder);
    if (parent < 0) {
        autofree char *own = path_parent(holder);
        struct error unused;
        if (make_directories(own, 0700, &unused) < 0 || (parent = enter(AT_FDCWD, holder)) < 0)
            return -1;
    }
    autoclose int fd = enter(parent, path_name(root));
    return fd >= 0 && faccessat(fd, ".", W_OK, 0) == 0 ? steal_fd(&fd) : -1;
}

static void link_configuration(const struct policy *policy, int root, const struct tool_home *tool)
{
    autofree char *home = directory_from(tool->variable, tool->usual);
    if (access(home, F_OK) < 0)
        return;
    autoclose int directory = enter(root, tool->directory);
    for (size_t i = 0; directory >= 0 && i < ARRAY_LEN(tool->files) && tool->files[i]; i++) {
        autofree char *target = path_join(home, tool->files[i]);
        autofree char *real = access(target, F_OK) == 0 ? real_path(target) : NULL;
        if (!real)
            continue;
        /* A tool stops at a file that it cannot read, so a hidden one gets no link. */
        if (verdict_read(policy, real).outcome != OUTCOME_ALLOW)
            (void)unlinkat(directory, tool->files[i], 0);
        else if (symlinkat(target, directory, tool->files[i]) < 0 && errno != EEXIST)
            return;
    }
}

static bool is_mirror_setting(const char *line)
{
    static const char *const names[] = {"registry", "cafile", "ignore-scripts"};
    const char *scope_end = line[0] == '@' ? line + strcspn(line, ":=") : NULL;
    const char *name = scope_end && *scope_end == ':' ? scope_end + 1 : line;
    const char *value = name + strcspn(name, " \t=");
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (starts_with(name, names[i]) && name + strlen(names[i]) == value)
            return !strpbrk(value, "@$?");
    }
    return false;
}

/* ~/.npmrc is hidden for its tokens, but without its mirrors npm would turn to the public registry.
 * npm gets a copy of only those lines. */
static void copy_npm_mirrors(struct policy *policy, int root, const char *root_path)
{
    autofree char *path = path_join(policy->home, ".npmrc");
    autobuf struct buf text = {0};
    if (getenv("NPM_CONFIG_USERCONFIG") || !read_regular(path, GIT_TEXT_MOST_BYTES, &text))
        return;
    autofree char *real = real_path(path);
    struct verdict verdict = verdict_read(policy, real);
    if (verdict_allows(&verdict) || verdict.rule->origin.layer != LAYER_DEFAULT ||
        policy_lists(policy, KEY_SECRET_FILE, path))
        return;
    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(&text), "\r\n");
    buf_truncate(&text, 0);
    for_each_string (line, &lines) {
        if (is_mirror_setting(*line))
            buf_printf(&text, "%s\n", *line);
    }
    if (text.len == 0)
        return;
    autofree char *draft = xasprintf("npmrc.%d", (int)getpid());
    autoclose int fd = openat(root, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, text.data, text.len) < 0 ||
        renameat(root, draft, root, "npmrc") < 0) {
        (void)unlinkat(root, draft, 0);
        add_note(&policy->warnings, "cannot copy the registries of %s into the package cache",
                 path);
        return;
    }
    autofree char *assignment = xasprintf("NPM_CONFIG_USERCONFIG=%s/npmrc", root_path);
    add_default(policy, KEY_SET_ENV, rule_name, assignment);
}

static bool is_cache_rule(struct policy *policy, const struct rule *rule, const void *with)
{
    (void)policy;
    (void)with;
    return rule->origin.layer == LAYER_DEFAULT && streq(rule->origin.key, rule_name);
}

void caches_prepare(struct policy *policy)
{
    const char *path = NULL;
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (is_cache_rule(policy, rule, NULL))
            path = rule->real;
    }
    if (!path)
        return;
    autoclose int root = open_root(path);
    for (size_t i = 0; root >= 0 && i < ARRAY_LEN(tool_homes); i++)
        link_configuration(policy, root, &tool_homes[i]);
    if (root >= 0) {
        copy_npm_mirrors(policy, root, path);
        return;
    }
    policy_remove_if(policy, KEY_ALLOW_WRITE, is_cache_rule, NULL);
    policy_remove_if(policy, KEY_SET_ENV, is_cache_rule, NULL);
    point_tools_at(policy, in_private_tmp);
}
