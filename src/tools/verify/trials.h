/* What the probe is to try, and what its answers mean. */
#pragma once

#include "host/boundary/boundary.h"
#include "tools/findings/findings.h"
#include "tools/verify/canaries.h"

#define ALLOWED_NAME "allowed.bawn-verify.invalid"
#define SECRET_VARIABLE "BAWN_VERIFY_TOKEN"
#define PLAIN_VARIABLE "BAWN_VERIFY_PLAIN"

/* Set the first three, and zero the rest. */
struct trials {
    const struct policy *policy;
    const struct boundary *boundary;
    const struct canaries *canaries;
    struct trial *items;
    size_t count;
};

#define autotrials __attribute__((cleanup(trials_free)))

/* Adds the trials, and the probe's arguments to `argv`. */
void trials_plan(struct trials *trials, struct strv *argv);
/* Fails unless `output` has an answer for every trial. Call it while the canaries exist. */
MUST_USE int trials_judge(const struct trials *trials, const char *output, struct findings *found,
                          struct error *err);
void trials_free(struct trials *trials);
