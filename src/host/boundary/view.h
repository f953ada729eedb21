/* The policy's view of the host's files, for a file server that a guest talks to: the native
 * boundary's mounts, with the stage, in namespaces that have no network. The supervisor is PID 1
 * there, so nothing outlives it, and the user is root, so its programs keep their capabilities. */
#pragma once

#include "host/boundary/provisions.h"
#include "host/plan/plan.h"
#include "lib/base/loop.h"
#include "lib/mount/covers.h"

/* A writable tmpfs for the programs' own files. A guest has a /dev of its own. */
#define VIEW_SCRATCH "/dev/.host"

struct view {
    const struct launch *launch;
    struct provisions provisions;
    uid_t uid; /* on the host */
    gid_t gid;
    struct loop loop; /* keeps hidden files hidden while it turns */

    struct covers *covers;
    struct watch changes;
};

/* Like fork(). In the child, `view` is in place, with the launch's limits, and PROVIDED_DIR is
 * filled; it ends with supervisor_fail() or _exit(). Later covers reach mount namespaces that are
 * slaves of this one. It keeps the `count` descriptors in `kept`. The view must not move. */
MUST_USE pid_t view_fork(const struct launch *launch, const int *kept, size_t count,
                         struct view *view, struct error *err);
