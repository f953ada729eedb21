/* excludedCommands: the one way out of bawn-shell's sandbox. */
#pragma once

#include "lib/policy/policy.h"

/* The script for /bin/sh to run outside, or NULL if `command` stays inside. It is rebuilt from the
 * words that were matched, with each program's absolute path. If every part matched and it stays
 * inside all the same, err->text says why. The caller frees the result. */
MUST_USE char *excluded_script(const struct policy *policy, const char *command, struct error *err);
/* Takes from this process's environment what would load the sandbox's files into that script. */
void excluded_clean_environment(const struct policy *policy);
