#include "host/stage/refusal.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"

struct refusal *refusals_add(struct refusals *refusals, const char *path, const char *reason)
{
    const char *last = refusals->count ? refusals->items[refusals->count - 1].path : NULL;
    if (last && (path_within(path, last) || path_within(last, path)))
        return NULL;
    return array_add(refusals->items, refusals->count,
                     (struct refusal){xstrdup(path), xstrdup(reason), false});
}

void refusals_free(struct refusals *refusals)
{
    for (size_t i = 0; i < refusals->count; i++) {
        free(refusals->items[i].path);
        free(refusals->items[i].reason);
    }
    free(refusals->items);
}
