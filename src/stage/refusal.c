#include "stage/refusal.h"

#include "base/mem.h"
#include "base/path.h"

void refusals_add(struct refusals *refusals, const char *path, const char *reason)
{
    const char *last = refusals->count ? refusals->items[refusals->count - 1].path : NULL;
    if (last && (path_within(path, last) || path_within(last, path)))
        return;
    refusals->items = array_grow(refusals->items, refusals->count, sizeof *refusals->items);
    refusals->items[refusals->count++] = (struct refusal){xstrdup(path), xstrdup(reason), false};
}

void refusals_truncate(struct refusals *refusals, size_t count)
{
    while (refusals->count > count) {
        refusals->count--;
        free(refusals->items[refusals->count].path);
        free(refusals->items[refusals->count].reason);
    }
}

void refusals_free(struct refusals *refusals)
{
    refusals_truncate(refusals, 0);
    free(steal(refusals->items));
}
