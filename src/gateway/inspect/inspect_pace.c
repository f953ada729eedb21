#include "gateway/inspect/inspect_pace.h"

#include "gateway/inspect/inspect_limit.h"

void pace_note_abandoned(struct pace *pace, int64_t now)
{
    pace->clear_at = (pace->clear_at > now ? pace->clear_at : now) + ABANDONED_COST_MS;
}

int pace_wait_ms(const struct pace *pace, int64_t now)
{
    int64_t excess = pace->clear_at - now - (int64_t)FREELY_ABANDONED * ABANDONED_COST_MS;
    return excess > 0 ? (int)excess : 0;
}
