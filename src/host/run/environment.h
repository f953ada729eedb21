#pragma once

#include "lib/policy/policy.h"

/* Adds the variables that the command starts with. */
void run_environment(const struct policy *policy, char *const *inherited, struct strv *environment);
/* Whether the guard runs on this machine's own kernel and files. */
bool has_native_guard(const struct policy *policy);
