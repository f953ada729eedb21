/* Hides the .env files of the workspace's root that git ignores, and remembers them, because a
 * sandbox can edit .gitignore. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/git_dir.h"
#include "settings/dirs.h"
#include "settings/gitfiles.h"
#include "settings/loader.h"
#include "settings/record.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    /* The index is sorted, and few names come before ".env". */
    INDEX_START_BYTES = 128 << 10,
};

static const char rule_name[] = "ignored .env file";

/* Version 1 of the record is the names, each followed by a NUL. It only grows. */
static char *record_path(const char *workspace)
{
    autofree char *id = settings_workspace_id(workspace);
    autofree char *relative = xasprintf("hidden/%s.v1", id);
    return settings_state_path(relative);
}

static void read_record(const char *workspace, struct strv *names)
{
    autofree char *path = record_path(workspace);
    autobuf struct buf record = {0};
    (void)read_regular(path, GIT_TEXT_MOST_BYTES, &record);
    for (size_t at = 0; at < record.len; at += strlen(record.data + at) + 1)
        strv_add(names, record.data + at);
}

/* A directory called .env is a Python environment. */
static void list_candidates(const char *workspace, struct strv *names)
{
    DIR *directory = opendir(workspace);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        struct stat status;
        if ((streq(entry->d_name, ".env") || starts_with(entry->d_name, ".env.")) &&
            (entry->d_type == DT_REG ||
             (fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 &&
              (S_ISREG(status.st_mode) || S_ISFIFO(status.st_mode)))))
            strv_add(names, entry->d_name);
    }
    (void)closedir(directory);
    strv_sort_unique(names);
}

bool settings_is_example_env(const char *name)
{
    static const char *const marks[] = {"example",  "sample", "template", "dist",
                                        "defaults", "schema", "tpl",      "tmpl"};
    autostrv struct strv words = {0};
    /* In .env.sample-shop the word is part of a name. In .env-sample it is not. */
    strv_split(&words, name, starts_with(name, ".env.") ? "." : ".-_");
    for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
        if (strv_contains(&words, marks[i]))
            return true;
    }
    return false;
}

static void append_patterns(const char *directory, const char *name, struct buf *patterns)
{
    autofree char *path = path_join(directory, name);
    autobuf struct buf text = {0};
    if (read_regular(path, GIT_TEXT_MOST_BYTES, &text)) {
        bool marked = starts_with(buf_text(&text), "\xef\xbb\xbf");
        buf_printf(patterns, "%s\n", buf_text(&text) + (marked ? 3 : 0));
    }
}

/* All the patterns that bear on the root, weakest first. */
static void gather_patterns(const struct loader *loader, struct buf *patterns)
{
    const char *home = loader->policy->home;
    autofree char *config = directory_from("XDG_CONFIG_HOME", ".config");
    const char *const files[][2] = {
        {loader->git_common, "config"}, {home, ".gitconfig"}, {config, "git/config"}};
    autofree char *named = NULL;
    for (size_t i = 0; !named && i < ARRAY_LEN(files); i++) {
        autofree char *path = path_join(files[i][0], files[i][1]);
        named = git_config_value(path, "core.excludesfile");
    }
    if (!named)
        append_patterns(config, "git/ignore", patterns);
    else if (starts_with(named, "~/"))
        append_patterns(home, named + 2, patterns);
    else
        append_patterns(loader->policy->workspace, named, patterns);
    append_patterns(loader->git_common, "info/exclude", patterns);
    append_patterns(loader->policy->workspace, ".gitignore", patterns);
}

static bool is_dotenv_rule(const struct rule *rule)
{
    return rule->origin.layer == LAYER_DEFAULT && streq(rule->origin.key, rule_name);
}

static bool has_dotenv_rule(const struct policy *policy, const char *path)
{
    for_each_rule (rule, policy, KEY_DENY_READ) {
        if (is_dotenv_rule(rule) && streq(rule->text, path))
            return true;
    }
    return false;
}

/* By name, because a sandbox may have made the directory unlistable. */
static void hide_remembered(struct loader *loader, const char *directory)
{
    autostrv struct strv names = {0};
    read_record(directory, &names);
    strv_sort_unique(&names);
    for_each_string (name, &names) {
        autofree char *path = path_join(directory, *name);
        struct stat status;
        if (stat(path, &status) == 0 ? !S_ISDIR(status.st_mode) : errno != ENOENT)
            add_default_path(loader, KEY_DENY_READ, rule_name, path);
    }
}

/* `git init` in a subdirectory makes that the next run's workspace, so earlier ones above count. */
static void hide_remembered_around(struct loader *loader)
{
    const struct policy *policy = loader->policy;
    const char *lowest[] = {policy->start, policy->workspace};
    for (size_t i = 0; i < ARRAY_LEN(lowest) && lowest[i]; i++) {
        autofree char *directory = xstrdup(lowest[i]);
        while (directory[0] && (i == 0 || !path_within(policy->start, directory))) {
            hide_remembered(loader, directory);
            *strrchr(directory, '/') = '\0';
        }
    }
}

void dotenv_hide(struct loader *loader)
{
    const char *workspace = loader->policy->workspace;
    autostrv struct strv names = {0};
    hide_remembered_around(loader);
    if (workspace)
        list_candidates(workspace, &names);
    autobuf struct buf patterns = {0};
    autobuf struct buf index = {0};
    for_each_string (name, &names) {
        autofree char *path = path_join(workspace, *name);
        if (has_dotenv_rule(loader->policy, path))
            continue;
        bool hidden = false;
        if (!loader->git_directory) {
            hidden = !settings_is_example_env(*name);
        } else {
            if (!patterns.data) {
                autofree char *index_path = path_join(loader->git_directory, "index");
                (void)read_regular(index_path, INDEX_START_BYTES, &index);
                buf_add_char(&patterns, '\n');
                gather_patterns(loader, &patterns);
            }
            git_ignore_apply(buf_text(&patterns), *name, &hidden);
            hidden = hidden && !git_index_holds(&index, *name);
        }
        if (hidden)
            add_default_path(loader, KEY_DENY_READ, rule_name, path);
    }
}

void dotenv_record(struct policy *policy)
{
    autostrv struct strv remembered = {0};
    autobuf struct buf fresh = {0};
    bool have_record = false;
    for_each_rule (rule, policy, KEY_DENY_READ) {
        autofree char *directory = is_dotenv_rule(rule) ? path_parent(rule->text) : NULL;
        if (!directory || !policy->workspace || !streq(directory, policy->workspace))
            continue;
        if (!have_record)
            read_record(policy->workspace, &remembered);
        have_record = true;
        const char *name = path_name(rule->text);
        if (!strv_contains(&remembered, name))
            buf_add(&fresh, name, strlen(name) + 1);
    }
    struct error err;
    autofree char *path = fresh.len > 0 ? record_path(policy->workspace) : NULL;
    if (path && record_append(path, &fresh, &err) < 0)
        add_note(&policy->warnings, "%s, so .env files stay hidden only while git ignores them",
                 err.text);
}
