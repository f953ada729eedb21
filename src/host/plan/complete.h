#pragma once

#include "host/stage/stage.h"
#include "lib/protocol/plan.h"

/* Everything that init does for a run. `native` is false if another boundary takes the mounts. */
MUST_USE int plan_complete(const struct policy *policy, bool native, const struct stage *stage,
                           const struct stage *home_stage, struct plan *plan, struct error *err);
