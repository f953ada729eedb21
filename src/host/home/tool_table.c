#include "host/home/tool_table.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "tool_table.inc"

static void add_joined(struct strv *out, const char *directory, const char *rest)
{
    size_t len = strlen(directory);
    size_t rest_size = strlen(rest) + 1;
    char *path = xmalloc(len + rest_size);
    memcpy(mempcpy(path, directory, len), rest, rest_size);
    path_clean(path);
    strv_add_owned(out, path);
}

static const char *value_of(const struct tool_paths *paths, const char *name)
{
    const char *value = getenv(name);
    if (value && *value)
        return value;
    size_t len = strlen(name);
    for_each_string (moved, &paths->moved) {
        if (strncmp(*moved, name, len) == 0 && (*moved)[len] == '=')
            value = *moved + len + 1;
    }
    return value;
}

static void expand_variable(const struct tool_paths *paths, const char *name, struct strv *out)
{
    const char *value = paths->usual_only ? NULL : value_of(paths, name);
    autostrv struct strv pieces = {0};
    strv_split(&pieces, value ? value : "", ":");
    for_each_string (piece, &pieces) {
        if (**piece == '/' || starts_with(*piece, "~/"))
            tool_paths_expand(paths, *piece, out);
    }
    if (out->count > 0)
        return;
    for_each_tool_row (row, tool_variables) {
        if (row->name[0] == name[0] && streq(row->name, name))
            tool_paths_expand(paths, row->text, out);
    }
}

void tool_paths_expand(const struct tool_paths *paths, const char *text, struct strv *out)
{
    if (text[0] != '$') {
        add_joined(out, text[0] == '~' ? paths->home : "", text + (text[0] == '~'));
        return;
    }
    const char *rest = strchrnul(text, '/');
    autofree char *name = xstrndup(text + 1, (size_t)(rest - text) - 1);
    autostrv struct strv directories = {0};
    expand_variable(paths, name, &directories);
    for_each_string (directory, &directories)
        add_joined(out, *directory, rest);
}
