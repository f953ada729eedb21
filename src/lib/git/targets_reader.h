/* Reads the targets out of git's config files and all that they include. Each function adds to
 * `targets`, and returns false if it ran short of descriptors or memory. `home` may be NULL. */
#pragma once

#include "lib/base/macros.h"
#include "lib/policy/git_targets.h"
#include "lib/policy/policy.h"

MUST_USE bool git_read_targets(const char *file, const char *home, struct git_targets *targets);
/* The system's config, the user's, and what git's variables add. */
MUST_USE bool git_read_user_targets(const char *home, struct git_targets *targets);

/* The guard surveys a nested repository only when something in it is written. So what the configs
 * of such repositories name outside them is added to the user's targets here. */
void git_add_nested_targets(struct policy *policy, const struct strv *configs);
