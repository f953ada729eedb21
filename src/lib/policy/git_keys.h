/* Which changes to a repository's configuration run nothing. */
#pragma once

#include "lib/git/config.h"
#include "lib/policy/policy.h"

/* The first entry that is added, changed, moved or removed although it is not on the list of
 * harmless keys and values, or NULL. `git_dir` is the real path of the directory of the file. */
const struct git_entry *git_config_fault(const struct policy *policy, const char *git_dir,
                                         const struct git_config *before,
                                         const struct git_config *after);
