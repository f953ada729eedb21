/* A layer over the workspace's own home, for one run. --ephemeral drops it. A boundary without the
 * guard applies it on exit, so that the home's names are judged there as they are natively. Runs
 * can share a home, and a killed one leaves nothing to review. */
#pragma once

#include "host/stage/apply.h"
#include "host/stage/stage.h"

/* *stage stays NULL if the policy gives the workspace no home of its own. */
MUST_USE int home_stage_open(const struct policy *policy, const char *state, struct stage **stage,
                             struct error *err);
/* The result names the paths in bawn's state. `stage` may be NULL. */
MUST_USE int home_stage_apply(struct stage *stage, const struct policy *policy,
                              struct apply_result *result, struct error *err);
/* Appends the events about that result to `events`, under the paths that the command used. */
void home_stage_add_events(const struct policy *policy, json_t *stored, json_t *events);
