#include "host/stage/refusal.h"

#include "host/stage/journal.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"

void refusals_add(struct refusals *refusals, const char *path, const char *reason)
{
    const char *last = refusals->count ? refusals->items[refusals->count - 1].path : NULL;
    if (last && (path_within(path, last) || path_within(last, path)))
        return;
    refusals->items = array_grow(refusals->items, refusals->count, sizeof *refusals->items);
    refusals->items[refusals->count++] = (struct refusal){xstrdup(path), xstrdup(reason), false};
}

void refusals_add_tied(struct refusals *refusals, const char *path, const char *reason,
                       const struct step_ties *ties, bool by_policy)
{
    const char *more = ties->group      ? "; it is part of a move, of which nothing is applied"
                       : ties->untraced ? "; it may have been moved here, so no file is deleted"
                                        : "";
    autofree char *whole = xasprintf("%s%s", reason, more);
    size_t next = refusals->count;
    refusals_add(refusals, path, whole);
    if (refusals->count > next)
        refusals->items[next].by_policy = by_policy;
}

void refusals_free(struct refusals *refusals)
{
    for (size_t i = 0; i < refusals->count; i++) {
        free(refusals->items[i].path);
        free(refusals->items[i].reason);
    }
    free(refusals->items);
    *refusals = (struct refusals){0};
}
