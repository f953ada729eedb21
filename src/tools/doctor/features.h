/* Trials of what the kernel must offer. Each takes the steps of a run, and undoes them. */
#pragma once

#include "lib/policy/policy.h"

MUST_USE int try_landlock(struct error *err);
MUST_USE int try_seccomp(struct error *err);
MUST_USE int try_overlay(struct error *err);
/* With the policy's limits, or with all three if it has none. The cgroup is removed at once. */
MUST_USE int try_cgroups(const struct policy *policy, struct error *err);

bool policy_has_limits(const struct policy *policy);
