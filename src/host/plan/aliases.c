#include "host/plan/aliases.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

/* The deepest mount above the path; of two on one point, the later. */
static const struct mount_entry *mount_of(const struct mount_table *table, const char *path)
{
    const struct mount_entry *mounts = table->entries;
    const struct mount_entry *best = NULL;
    for (size_t i = 0; i < table->count; i++) {
        if (path_within(path, mounts[i].point) &&
            (!best || path_within(mounts[i].point, best->point)))
            best = &mounts[i];
    }
    return best;
}

void aliases_find(const struct mount_table *table, const struct strv *paths, struct strv *aliases)
{
    for_each_string (path, paths) {
        const struct mount_entry *home = mount_of(table, *path);
        if (!home)
            continue;
        autofree char *inner = path_join(home->root, path_below(*path, home->point));
        for (size_t i = 0; i < table->count; i++) {
            const struct mount_entry *other = &table->entries[i];
            if (other == home || !streq(other->device, home->device))
                continue;
            const char *rest = path_below(inner, other->root);
            if (!rest && !path_within(other->root, inner))
                continue;
            autofree char *alias = path_join(other->point, rest ? rest : "");
            if (!path_within(alias, *path) && mount_of(table, alias) == other)
                strv_add(aliases, alias);
        }
    }
}
