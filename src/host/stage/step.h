/* Does and undoes one step of an apply. Both can be repeated after a kill at any point. */
#pragma once

#include "host/stage/admit.h"
#include "host/stage/holding.h"

enum step_result {
    STEP_FAILED = -1, /* the apply cannot go on for now, as on a full disk */
    STEP_REFUSED,     /* this path stays as it is; err->text is the reason alone */
    STEP_DENIED,      /* the same, because of a verdict */
    STEP_IDLE,        /* there was nothing left to do */
    STEP_DONE,
    STEP_REPORTED, /* done, and the file may run outside later */
};

/* Whether an errno is about the disk rather than about one path. */
bool error_stops_apply(int code);

enum step_result step_do(const struct holding *holding, const struct admitter *admitter,
                         const struct apply_step *step, size_t number, struct error *err);
/* Fails if the user's own file cannot go back. Refuses to take away a file that the user has
 * changed since the step. */
enum step_result step_undo(const struct holding *holding, const struct apply_step *step,
                           size_t number, struct error *err);
