/* The files of /etc that must read differently inside, so that names and users resolve there. */
#pragma once

#include "lib/policy/policy.h"

/* Adds each path, and then its text. A directory service cannot be asked from within the sandbox.
 */
void system_files_list(const struct policy *policy, struct strv *files);
