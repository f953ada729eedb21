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

/* Moves a process that has one thread into the cgroup; 0 is the caller. It works from inside the
 * namespaces, and init should call it there first, with 0, which spares the kernel a long wait. */
MUST_USE int limits_enter(const struct limits *limits, pid_t pid, struct error *err);

/* Once init has ended: adds a sentence to `reasons` for each limit that was hit. Returns whether
 * the memory limit killed a process, which may have been init itself. */
bool limits_explain(const struct limits *limits, struct strv *reasons);

/* For the launcher, once init has been reaped. */
void limits_free(struct limits *limits);
