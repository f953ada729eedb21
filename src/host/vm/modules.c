#include "host/vm/modules.h"

#include "lib/base/mem.h"

/* Module names treat - and _ alike, and a file's name goes on with .ko and its compression. */
static bool is_file_of(struct cursor path, const char *name)
{
    while (cursor_until(&path, '/', NULL))
        continue;
    struct cursor stem;
    if (!cursor_until(&path, '.', &stem) || stem.left != strlen(name))
        return false;
    for (size_t i = 0; i < stem.left; i++) {
        if ((stem.at[i] == '-' ? '_' : stem.at[i]) != (uint8_t)name[i])
            return false;
    }
    return true;
}

static bool next_line(struct cursor *text, struct cursor *line)
{
    return cursor_until(text, '\n', line) || (text->left && cursor_take(text, text->left, line));
}

bool modules_resolve(struct cursor dependencies, const char *name, struct strv *paths)
{
    for (struct cursor line; next_line(&dependencies, &line);) {
        struct cursor rest = line;
        struct cursor path;
        if (!cursor_until(&rest, ':', &path) || !is_file_of(path, name))
            continue;
        /* A line lists all that the module needs, directly or not, the most basic last. */
        autofree char *text = xstrndup((const char *)line.at, line.left);
        autostrv struct strv listed = {0};
        strv_split(&listed, text, ": \t");
        for (size_t i = listed.count; i-- > 0;) {
            if (!strv_contains(paths, listed.items[i]))
                strv_add(paths, listed.items[i]);
        }
        return true;
    }
    return false;
}

bool modules_built_in(struct cursor built_in, const char *name)
{
    for (struct cursor line; next_line(&built_in, &line);) {
        if (is_file_of(line, name))
            return true;
    }
    return false;
}
