#include "lib/git/targets_reader.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/checks/files.h"
#include "lib/git/config.h"

#include <pwd.h>
#include <stdio.h>

enum {
    MOST_TARGETS = 64, /* of each kind */
    PASSWD_LINE_BYTES = 4096,
};

/* Without NSS, which the static bawn-guest cannot load. */
static char *home_of(struct targets_reader *reader, const char *user)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file) {
        reader->short_of_resources |= errno_is_shortage();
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
static char *expand(struct targets_reader *reader, const char *value)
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

bool git_target_add(struct strv *list, const char *path)
{
    bool fresh = list->count < MOST_TARGETS && !strv_contains(list, path);
    if (fresh)
        strv_add(list, path);
    return fresh;
}

/* A shell runs the command, so any word that looks like a file may be the script. */
static void take_hook_command(struct targets_reader *reader, const char *command)
{
    autostrv struct strv words = {0};
    strv_split(&words, command, " \t\n\"';&|()<>");
    for_each_string (word, &words) {
        if (!strpbrk(*word, "./") || strpbrk(*word, "$*=") || **word == '-' ||
            strchr("./", (*word)[strlen(*word) - 1]))
            continue;
        autofree char *path = expand(reader, *word);
        if (path)
            (void)git_target_add(&reader->targets->hooks, path);
    }
}

/* `file` is as git opens it, since a relative include starts beside a link and not its target. */
static void take_include(struct targets_reader *reader, const char *file, const char *path)
{
    autofree char *directory = file ? path_parent(file) : xstrdup(".");
    autofree char *joined = path_join(directory, path);
    if (joined[0] == '/' && git_target_add(&reader->targets->includes, joined) &&
        !strv_contains(&reader->files, joined))
        strv_add(&reader->files, joined);
}

void targets_reader_take(struct targets_reader *reader, const char *file, const char *key,
                         const char *value)
{
    if (!value)
        return;
    if (starts_with(key, "hook.") && ends_with(key, ".command"))
        take_hook_command(reader, value);
    if (streq(key, "core.worktree"))
        (void)git_target_add(&reader->targets->work_trees, value);
    /* A condition that is false now can be made true. */
    bool includes =
        streq(key, "include.path") || (starts_with(key, "includeif.") && ends_with(key, ".path"));
    bool hooks = streq(key, "core.hookspath");
    autofree char *path =
        includes || hooks || streq(key, "init.templatedir") ? expand(reader, value) : NULL;
    if (path && includes)
        take_include(reader, file, path);
    else if (path && (hooks || path[0] == '/'))
        (void)git_target_add(hooks ? &reader->targets->hooks : &reader->targets->templates, path);
}

bool targets_reader_finish(struct targets_reader *reader)
{
    for (size_t i = 0; i < reader->files.count; i++) {
        const char *file = reader->files.items[i];
        autobuf struct buf text = {0};
        autogitconfig struct git_config config = {0};
        errno = 0;
        if (!read_regular(file, GIT_CONFIG_MOST_BYTES, &text))
            reader->short_of_resources |= errno_is_shortage();
        /* The entries before a fault still say what the user meant to run. */
        (void)!git_config_parse(text.data, text.len, &config);
        for (size_t at = 0; at < config.count; at++) {
            targets_reader_take(reader, file, config.entries[at].key, config.entries[at].value);
            targets_reader_take(reader, file, config.entries[at].key,
                                config.entries[at].older_value);
        }
    }
    strv_free(&reader->files);
    return !reader->short_of_resources;
}

bool git_read_targets(const char *file, const char *home, struct git_targets *targets)
{
    struct targets_reader reader = {.home = home, .targets = targets};
    strv_add(&reader.files, file);
    return targets_reader_finish(&reader);
}
