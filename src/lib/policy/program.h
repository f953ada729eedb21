#pragma once

#include "lib/policy/policy.h"

/* Finds a program that bawn is to run outside: on PATH. It
 * passes over one that a sandbox with this policy, which may be NULL, could have written. Returns
 * NULL, or a path that the caller frees. */
MUST_USE char *program_find(const struct policy *policy, const char *name);
