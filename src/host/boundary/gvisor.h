/* gVisor's kernel around the guest: runsc alone on the policy's view or, for an image, as a
 * container engine's runtime. */
#pragma once

#include "host/sandbox/launch.h"

/* As in host/boundary/boundary.h. */
MUST_USE pid_t gvisor_start(struct launch *launch, struct error *err);
MUST_USE int gvisor_check(const struct policy *policy, struct error *err);

/* What holds for runsc whether bawn or an engine runs it. */

/* The program's path, which the caller frees, or NULL. The policy may be NULL. */
MUST_USE char *runsc_find(const struct policy *policy, struct error *err);
extern const struct guest_kind runsc_guest;
/* What that guest needs, in gVisor's kernel only, until it starts the command; ends in NULL. */
extern const char *const runsc_capabilities[];
