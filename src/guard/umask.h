/* The caller's umask. Reading it from /proc would be a fifth of the guard's work on a new file, so
 * it is remembered until some process changes its own. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>

struct call;

enum {
    UMASK_SLOTS = 4096,
};

struct umasks {
    atomic_ulong changes;
    /* By process id: one of its threads has changed the umask of the others. The guard cannot see
     * when such a call takes effect, so it remembers nothing about that process. */
    atomic_bool unsteady[UMASK_SLOTS];
};

/* Gives the worker the caller's umask. Returns a negative errno on failure. */
MUST_USE int umask_adopt(const struct call *call);
