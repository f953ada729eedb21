#include "lib/git/targets_reader.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/config.h"

#include <pwd.h>
#include <stdio.h>

enum {
    MOST_TARGETS = 64, /* of each kind */
    PASSWD_LINE_BYTES = 4096,
};

static const char *const file_variables[] = {"GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"};

struct reader {
    const char *home;
    struct git_targets *targets;
    struct strv files; /* grows while it is read */
    bool short_of_resources;
};

static void note_failure(struct reader *reader)
{
    reader->short_of_resources |= errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

/* Without NSS, which the static bawn-guest cannot load. */
static char *home_of(struct reader *reader, const char *user)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file) {
        note_failure(reader);
        return NULL;
    }
    char *home = NULL;
    char line[PASSWD_LINE_BYTES];
    struct passwd entry;
    struct passwd *found = NULL;
    while (!home && fgetpwent_r(file, &entry, line, sizeof line, &found) == 0) {
        if (streq(entry.pw_name, user))
            home = xstrdup(entry.pw_dir);
    }
    (void)fclose(file);
    return home;
}

/* What git makes of a value of the type "pathname", or NULL. */
static char *expand(struct reader *reader, const char *value)
{
    if (starts_with(value, ":(optional)"))
        value += strlen(":(optional)");
    if (starts_with(value, "%(prefix)/"))
        return xasprintf("/usr%s", value + strlen("%(prefix)"));
    if (value[0] != '~')
        return *value ? xstrdup(value) : NULL;
    const char *rest = strchrnul(value, '/');
    autofree char *user = xstrndup(value + 1, (size_t)(rest - value) - 1);
    autofree char *named = *user ? home_of(reader, user) : NULL;
    const char *home = *user ? named : reader->home;
    return home ? xasprintf("%s%s", home, rest) : NULL;
}

static bool add_target(struct strv *list, const char *path)
{
    bool fresh = list->count < MOST_TARGETS && !strv_contains(list, path);
    if (fresh)
        strv_add(list, path);
    return fresh;
}

static void include(struct reader *reader, const char *path)
{
    if (path[0] == '/' && add_target(&reader->targets->includes, path) &&
        !strv_contains(&reader->files, path))
        strv_add(&reader->files, path);
}

/* A shell runs the command, so any word that looks like a file may be the script. */
static void take_hook_command(struct reader *reader, const char *command)
{
    autostrv struct strv words = {0};
    strv_split(&words, command, " \t\n\"';&|()<>");
    for_each_string (word, &words) {
        if (!strpbrk(*word, "./") || strpbrk(*word, "$*=") || **word == '-' ||
            strchr("./", (*word)[strlen(*word) - 1]))
            continue;
        autofree char *path = expand(reader, *word);
        if (path)
            (void)add_target(&reader->targets->hooks, path);
    }
}

/* `file` is as git opens it, since a relative include starts beside a link and not its target. */
static void take(struct reader *reader, const char *file, const char *key, const char *value)
{
    /* A condition that is false now can be made true. */
    bool includes =
        streq(key, "include.path") || (starts_with(key, "includeif.") && ends_with(key, ".path"));
    bool hooks = streq(key, "core.hookspath");
    if (value && starts_with(key, "hook.") && ends_with(key, ".command"))
        take_hook_command(reader, value);
    if (value && streq(key, "core.worktree"))
        (void)add_target(&reader->targets->work_trees, value);
    if (!value || !(includes || hooks || streq(key, "init.templatedir")))
        return;
    autofree char *path = expand(reader, value);
    if (!path)
        return;
    if (includes) {
        autofree char *directory = file ? path_parent(file) : NULL;
        autofree char *joined = directory ? path_join(directory, path) : xstrdup(path);
        include(reader, joined);
    } else if (hooks || path[0] == '/') {
        (void)add_target(hooks ? &reader->targets->hooks : &reader->targets->templates, path);
    }
}

static bool read_files(struct reader *reader)
{
    for (size_t i = 0; i < reader->files.count; i++) {
        const char *file = reader->files.items[i];
        autobuf struct buf text = {0};
        autogitconfig struct git_config config = {0};
        errno = 0;
        if (!read_regular(file, GIT_CONFIG_MOST_BYTES, &text))
            note_failure(reader);
        /* The entries before a fault still say what the user meant to run. */
        (void)!git_config_parse(text.data, text.len, &config);
        for (size_t at = 0; at < config.count; at++) {
            take(reader, file, config.entries[at].key, config.entries[at].value);
            take(reader, file, config.entries[at].key, config.entries[at].older_value);
        }
    }
    strv_free(&reader->files);
    return !reader->short_of_resources;
}

bool git_read_targets(const char *file, const char *home, struct git_targets *targets)
{
    struct reader reader = {.home = home, .targets = targets};
    strv_add(&reader.files, file);
    return read_files(&reader);
}

/* The usual files count even where a variable replaces them, since another shell may lack it. */
static void git_user_files(const char *home, struct strv *files)
{
    const char *base = getenv("XDG_CONFIG_HOME");
    strv_add(files, "/etc/gitconfig");
    if (home) {
        strv_add_owned(files, path_join(home, ".gitconfig"));
        strv_add_owned(files, path_join(home, ".config/git/config"));
    }
    if (base && base[0] == '/')
        strv_add_owned(files, path_join(base, "git/config"));
    for (size_t i = 0; i < ARRAY_LEN(file_variables); i++) {
        const char *named = getenv(file_variables[i]);
        if (named && named[0] == '/')
            strv_add(files, named);
    }
    strv_sort_unique(files);
}

static void take_variables(struct reader *reader)
{
    for (size_t i = 0; i < ARRAY_LEN(file_variables); i++) {
        const char *named = getenv(file_variables[i]);
        if (named && !streq(named, "/dev/null"))
            include(reader, named);
    }
    take(reader, NULL, "init.templatedir", getenv("GIT_TEMPLATE_DIR"));
    for (unsigned i = 0; getenv("GIT_CONFIG_COUNT"); i++) {
        autofree char *key_name = xasprintf("GIT_CONFIG_KEY_%u", i);
        autofree char *value_name = xasprintf("GIT_CONFIG_VALUE_%u", i);
        const char *written = getenv(key_name);
        if (!written)
            break;
        autofree char *key = xstrdup(written);
        for (char *at = key; *at; at++)
            *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
        take(reader, NULL, key, getenv(value_name));
    }
}

bool git_read_user_targets(const char *home, struct git_targets *targets)
{
    struct reader reader = {.home = home, .targets = targets};
    git_user_files(home, &reader.files);
    take_variables(&reader);
    return read_files(&reader);
}

static void add_outer(struct strv *to, const struct strv *values, const char *tree)
{
    for_each_string (value, values) {
        autofree char *path = path_join(tree, *value);
        path_clean(path);
        if (!path_within(path, tree))
            (void)add_target(to, path);
    }
}

void git_add_nested_targets(struct policy *policy, const struct strv *configs)
{
    for_each_string (config, configs) {
        const char *dot_git = ends_with(*config, "/.git/config") ? strrchr(*config, '.') : NULL;
        autofree char *tree = dot_git ? xstrndup(*config, (size_t)(dot_git - 1 - *config)) : NULL;
        autogittargets struct git_targets targets = {0};
        if (!tree || streq(tree, policy->workspace) ||
            !git_read_targets(*config, policy->home, &targets))
            continue;
        add_outer(&policy->git_user_targets.hooks, &targets.hooks, tree);
        add_outer(&policy->git_user_targets.includes, &targets.includes, tree);
    }
}
