/* Making the sandbox's namespaces, and saying why this machine does not allow it. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Like fork(), but the child is in new user, mount, IPC and UTS namespaces, and with `own_pids` is
 * PID 1 of another. The caller must have one thread. */
MUST_USE pid_t namespaces_fork(bool own_pids, struct error *err);

/* For the child: maps the ids that it had outside to themselves. */
MUST_USE int namespaces_map(uid_t uid, gid_t gid, struct error *err);
/* The same, but to other ids. */
MUST_USE int namespaces_map_as(uid_t inner_uid, gid_t inner_gid, uid_t uid, gid_t gid,
                               struct error *err);

/* Sets the fix of an error that came from making or using a user namespace. Returns -1. */
int namespaces_explain(struct error *err);
