/* What an apply or a rollback has done. */
#pragma once

#include "host/stage/refusal.h"
#include "lib/base/strv.h"

/* Zero-initialise it. */
struct steps_outcome {
    size_t changed;
    struct refusals refusals;
    struct strv reported; /* applied files that may run outside later */
    struct strv notes;    /* sentences for the user */
};

static inline void steps_outcome_free(struct steps_outcome *outcome)
{
    refusals_free(&outcome->refusals);
    strv_free(&outcome->reported);
    strv_free(&outcome->notes);
}
