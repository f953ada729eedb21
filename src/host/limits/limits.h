/* --memory, --cpus and --pids, through a cgroup that holds init and everything it starts. Every
 * function but limits_create() takes NULL for a run without limits. */
#pragma once

#include "lib/policy/policy.h"

#include <sys/types.h>

struct limits;

/* For the launcher, before user_switch() and before it has threads or children. *limits is NULL if
 * the policy sets none. Fails if one cannot be enforced. Starts one child process, which removes
 * the cgroup when limits_free() is called or the launcher and init are both gone. */
MUST_USE int limits_create(const struct policy *policy, struct limits **limits, struct error *err);

/* Moves the caller, which has one thread, into the cgroup. It works from inside the namespaces. A
 * process that moves itself spares the kernel a long wait. */
MUST_USE int limits_enter(const struct limits *limits, struct error *err);

/* Once init has ended: adds a sentence to `reasons` for each limit that was hit. Returns whether
 * the memory limit killed a process, which may have been init itself. */
bool limits_explain(const struct limits *limits, struct strv *reasons);

/* For the launcher, once init has been reaped. */
void limits_free(struct limits *limits);
