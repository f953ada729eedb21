/* gVisor's kernel around the guest: runsc alone on the policy's view or, for an image, as a
 * container engine's runtime. */
#pragma once

#include "host/sandbox/launch.h"

/* As in host/boundary/boundary.h. */
MUST_USE pid_t gvisor_start(const struct launch *launch, struct error *err);
MUST_USE int gvisor_check(const struct policy *policy, struct error *err);
