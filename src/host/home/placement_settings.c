/* The settings files that are copied, and the files and directories that their settings name. */
#include "host/home/placement_finder.h"
#include "lib/base/hash.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"
#include "lib/git/config.h"
#include "lib/policy/glob.h"
#include "lib/policy/verdict.h"

enum {
    MOST_INCLUDE_DEPTH = 10,
    MOST_PLACEMENTS = 4096,
};

/* A file that is being read. */
struct settings_file {
    const struct tool_row *row;
    const char *path; /* as its tool opens it */
    int depth;        /* of includes */
};

static void add_file(struct finder *finder, const struct settings_file *file);

static bool is_listed(const struct placements *list, const char *path)
{
    for_each_placement (item, list) {
        if (item->kind == PLACED_COPY && streq(item->path, path))
            return true;
    }
    return false;
}

/* The path that a value names, in the form of tools.json; or NULL. */
static char *named_path(const struct settings_file *file, const char *value, bool is_include)
{
    if (text_match(value, starts_with, TEXTS("~/", "${HOME}/", "$HOME/", "${user.home}/")))
        return xasprintf("~%s", strchr(value, '/'));
    if (value[0] != '/' && !is_include)
        return NULL;
    autofree char *directory = path_parent(file->path);
    return path_join(directory, value);
}

static void follow(struct finder *finder, const struct settings_file *file, const char *action,
                   const char *value)
{
    bool is_include = streq(action, "include");
    autofree char *named = named_path(file, value, is_include);
    autostrv struct strv paths = {0};
    if (named)
        finder_expand(finder, named, &paths);
    for_each_string (path, &paths) {
        if (action[0] == '$')
            strv_printf(&finder->paths.moved, "%s=%s", action + 1, *path);
        else if (streq_any(action, "shown", "cache"))
            finder_place(finder, streq(action, "shown") ? PLACED_SHOWN : PLACED_CACHE, *path);
        else if (is_include && file->depth < MOST_INCLUDE_DEPTH)
            add_file(finder, &(struct settings_file){file->row, *path, file->depth + 1});
    }
}

static void read_setting(struct finder *finder, const struct settings_file *file, const char *key,
                         const char *value)
{
    for_each_tool_row (row, tool_keys) {
        if (streq(row->tool, file->row->tool) && glob_match_name(row->name, key, true))
            follow(finder, file, row->text, value);
    }
}

/* Reads `key = value`, `key: value`, `key value` and `<key>value`, quoted or not. That is how
 * people write the few settings that matter here, and it needs no parser to be loaded. */
static void read_line(struct finder *finder, const struct settings_file *file, const char *line)
{
    line += strspn(line, " \t<\"\xef\xbb\xbf");
    autofree char *key = xstrndup(line, strcspn(line, " \t=:>\""));
    const char *start = line + strlen(key);
    start += strspn(start, " \t=:>\"'");
    size_t len = strcspn(start, "\"'<#");
    while (len > 0 && strchr(" \t", start[len - 1]))
        len--;
    autofree char *value = xstrndup(start, len);
    autostrv struct strv values = {0};
    strv_split(&values, value, streq(file->row->text, "ssh") && start[-1] != '"' ? " \t" : "");
    for_each_string (one, &values)
        read_setting(finder, file, key, *one);
}

static void read_settings(struct finder *finder, const struct settings_file *file,
                          const struct buf *text)
{
    if (streq(file->row->text, "git")) {
        autogitconfig struct git_config config = {0};
        bool valid = git_config_parse(buf_text(text), text->len, &config);
        for (size_t i = 0; valid && i < config.count; i++) {
            if (config.entries[i].value && config.entries[i].value[0])
                read_setting(finder, file, config.entries[i].key, config.entries[i].value);
        }
        return;
    }
    autostrv struct strv lines = {0};
    strv_split(&lines, buf_text(text), "\r\n");
    for_each_string (line, &lines)
        read_line(finder, file, *line);
}

/* A setting that names a variable stays only if that reaches the command, so the copy depends on
 * the verdict for each one. */
static uint64_t version_of_text(const struct policy *policy, const struct buf *text)
{
    uint64_t version = hash_bytes(HASH_START, buf_text(text), text->len);
    for (const char *at = buf_text(text); (at = strstr(at, "${"));) {
        at += strlen(starts_with(at, "${env.") ? "${env." : "${");
        autofree char *name = xstrndup(at, strcspn(at, "}:-?$\n"));
        const char *value = getenv(name);
        struct verdict verdict = verdict_env(policy, name, value);
        int facts[] = {value != NULL, verdict.outcome, verdict.rule ? verdict.rule->key : 0};
        version = hash_bytes(version, facts, sizeof facts);
    }
    return version;
}

static uint64_t version_of_file(const char *path)
{
    struct stat status = {0};
    (void)stat(path, &status);
    int64_t facts[] = {(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
                       status.st_ctim.tv_nsec};
    return hash_bytes(HASH_START, facts, sizeof facts);
}

static void add_file(struct finder *finder, const struct settings_file *file)
{
    const struct policy *policy = finder->policy;
    const char *format = file->row->text;
    autolocation struct location source = finder_locate(finder, file->path);
    if (!S_ISREG(source.mode) || finder->list->count > MOST_PLACEMENTS)
        return;
    /* The copy takes the place of a link to the file, as dotfile managers make them. */
    autofree char *parent = path_parent(file->path);
    autolocation struct location place = finder_locate(finder, parent);
    if (!place.real)
        return;
    autofree char *directory = place.real;
    place.real = path_join(directory, path_name(file->path));
    place.mode = source.mode;
    if (is_listed(finder->list, place.real))
        return;
    autobuf struct buf text = {0};
    uint64_t version;
    if (streq(format, "path"))
        version = text_digest(0, getenv("PATH") ? getenv("PATH") : "");
    else if (streq(format, "plain"))
        version = version_of_file(source.real);
    else if (read_regular(source.real, DOCUMENT_MOST_BYTES + 1, &text))
        version = version_of_text(policy, &text);
    else
        return;
    struct placement *copy = finder_add(finder, PLACED_COPY, &place);
    if (copy) {
        copy->source = xstrdup(source.real);
        copy->format = format;
        copy->version = text_digest(version, BAWN_VERSION);
    }
    /* Otherwise a command could choose what the next one sees. */
    if (!policy_may_have_written(policy, source.real))
        read_settings(finder, file, &text);
}

void finder_add_settings(struct finder *finder, const char *prefix)
{
    const char *tool = finder->tool;
    for_each_tool_row (row, tool_settings) {
        if ((strchr("~$/", row->name[0]) == NULL) != (prefix != NULL))
            continue;
        autofree char *text = prefix ? path_join(prefix, row->name) : NULL;
        autostrv struct strv paths = {0};
        finder->tool = row->tool;
        finder_expand(finder, text ? text : row->name, &paths);
        for_each_string (path, &paths)
            add_file(finder, &(struct settings_file){row, *path, 0});
    }
    finder->tool = tool;
}
