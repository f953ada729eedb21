/* Mounts for a sandbox that runs already. */
#pragma once

#include "lib/mount/covers.h"
#include "lib/protocol/plan.h"

/* Takes the steps of a MSG_MOUNT. `host` is the host's root, opened before mounts_apply(). Returns
 * an errno or 0. */
MUST_USE int additions_mount(const struct plan *plan, int host, struct covers *covers);
