/* The other programs that a boundary runs: an engine, runsc, a hypervisor. */
#pragma once

#include "lib/policy/policy.h"

/* The path of a program on PATH, or NULL. It passes over one that a sandbox with this policy, which
 * may be NULL, could have written. The caller frees it. */
MUST_USE char *program_find(const struct policy *policy, const char *name);

/* A file of bounded size for a program's own messages. */
MUST_USE int program_open_log(struct error *err);
/* Adds the last lines of that file to the error. */
void program_blame(int log, struct error *err);
