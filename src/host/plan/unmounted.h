/* What a plan needs where nothing can be mounted. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/protocol/plan.h"

/* Names the run's scratch directory, and the variables that lead programs to the real places of the
 * workspace's home and the private directories. */
MUST_USE int unmounted_plan(const struct policy *policy, struct plan *plan, struct error *err);
