#pragma once

#include "host/stage/stage.h"
#include "lib/protocol/plan.h"

/* Everything that init does for a run. Another boundary takes the mounts from it. */
MUST_USE int plan_complete(const struct policy *policy, enum boundary_bit boundary,
                           const struct stage *stage, const struct stage *home_stage,
                           struct plan *plan, struct error *err);
