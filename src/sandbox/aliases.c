#include "sandbox/aliases.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"

struct mount {
    const char *device;
    const char *root; /* within its filesystem */
    const char *point;
};

static size_t parse(char *text, struct mount **mounts)
{
    size_t count = 0;
    for (char *line = strsep(&text, "\n"); line; line = strsep(&text, "\n")) {
        char *fields[5];
        for (size_t i = 0; i < ARRAY_LEN(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4] || fields[3][0] != '/')
            continue;
        *mounts = array_grow(*mounts, count, sizeof **mounts);
        (*mounts)[count++] = (struct mount){fields[2], text_unescape_octal(fields[3]),
                                            text_unescape_octal(fields[4])};
    }
    return count;
}

/* The deepest mount above the path; of two on one point, the later. */
static const struct mount *mount_of(const struct mount *mounts, size_t count, const char *path)
{
    const struct mount *best = NULL;
    for (size_t i = 0; i < count; i++) {
        if (path_within(path, mounts[i].point) &&
            (!best || path_within(mounts[i].point, best->point)))
            best = &mounts[i];
    }
    return best;
}

void aliases_find(const char *mountinfo, const struct strv *paths, struct strv *aliases)
{
    autofree char *text = xstrdup(mountinfo);
    autofree struct mount *mounts = NULL;
    size_t count = parse(text, &mounts);
    for_each_string (path, paths) {
        const struct mount *home = mount_of(mounts, count, *path);
        if (!home)
            continue;
        autofree char *inner = path_join(home->root, path_below(*path, home->point));
        for (const struct mount *other = mounts; other < mounts + count; other++) {
            if (other == home || !streq(other->device, home->device))
                continue;
            const char *rest = path_below(inner, other->root);
            if (!rest && !path_within(other->root, inner))
                continue;
            autofree char *alias = path_join(other->point, rest ? rest : "");
            if (!path_within(alias, *path) && mount_of(mounts, count, alias) == other)
                strv_add(aliases, alias);
        }
    }
}
