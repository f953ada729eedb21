/* Turns changes into the steps of an apply. No I/O happens here. */
#pragma once

#include "host/stage/moves.h"
#include "host/stage/refusal.h"

struct plan_request {
    const struct changes *changes;
    const struct move_mark *moves; /* one for each change */
    const struct strv *paths;      /* empty for every change */
    bool force;                    /* without it, a conflict refuses its path */
};

/* Plans the changes at and beneath the paths, the directories that they need, and the rest of each
 * move that they are part of. A step's `after` is the file in the layer. */
void plan_steps(const struct store *store, const struct plan_request *request,
                struct journal *journal, struct refusals *refusals);
