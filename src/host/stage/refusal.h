/* The paths that an apply left in the stage, or that a rollback left in the workspace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct step_ties;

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

/* Copies both. It adds nothing above or beneath the last path, whose refusal explains it. */
void refusals_add(struct refusals *refusals, const char *path, const char *reason);
/* The same, and the reason says what else stays because of it. */
void refusals_add_tied(struct refusals *refusals, const char *path, const char *reason,
                       const struct step_ties *ties, bool by_policy);
void refusals_free(struct refusals *refusals);
