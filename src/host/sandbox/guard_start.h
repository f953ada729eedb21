/* The two boundaries whose guard the launcher starts on the host's kernel. These functions are as
 * in host/boundary/boundary.h. */
#pragma once

#include "host/sandbox/launch.h"

/* Starts init, in new namespaces. It ends when the control socket closes or the caller dies, and
 * takes the whole sandbox with it. */
MUST_USE pid_t native_start(struct launch *launch, struct error *err);

/* Starts the guard's parent, with no namespace and no mount. */
MUST_USE pid_t landlock_start(struct launch *launch, struct error *err);
MUST_USE int landlock_check(const struct policy *policy, struct error *err);

/* Whether connections are steered by nftables, for lack of a guard. */
bool guard_start_redirects(const struct policy *policy);
