/* The other programs that a boundary runs: an engine, runsc, a hypervisor. */
#pragma once

#include "policy/policy.h"

#include <sys/types.h>

/* The path of a program on PATH, or NULL. It passes over one that a sandbox with this policy, which
 * may be NULL, could have written. The caller frees it. */
MUST_USE char *program_find(const struct policy *policy, const char *name);

/* A file of bounded size for a program's own messages. */
MUST_USE int program_open_log(struct error *err);
/* Adds the last lines of that file to the error. */
void program_blame(int log, struct error *err);

/* Starts argv[0] in a session of its own, in /, with no signal blocked. `standard` holds its three
 * descriptors, -1 for /dev/null; others pass only if they are not close-on-exec. */
MUST_USE pid_t program_start(char *const *argv, char *const *envp, const int standard[3],
                             struct error *err);
/* Waits for a child, and kills it once the time is up. Returns its wait status. */
int program_wait(pid_t child, int patience_ms);
