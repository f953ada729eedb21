/* The paths that an apply left in the stage, or that a rollback or an undo left in the workspace.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REASON_CONFLICT "it has changed in the workspace since the stage first touched it"

struct refusal {
    char *path;
    char *reason;
    bool by_policy; /* a verdict, and not a conflict or a failure */
};

/* Zero-initialise it. */
struct refusals {
    struct refusal *items;
    size_t count;
};

/* Copies both. Returns NULL for a path above or beneath the last one, whose refusal explains it. */
struct refusal *refusals_add(struct refusals *refusals, const char *path, const char *reason);
void refusals_free(struct refusals *refusals);
