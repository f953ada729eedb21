/* Which of the host's paths a container is shown beside its write grants, unless they are hidden.
 */
#pragma once

#include "lib/policy/policy.h"

bool wanted_is_system(const char *path);
/* `environment` is the command's. Each directory comes before what is beneath it. */
void wanted_paths(const struct policy *policy, const struct strv *environment, struct strv *wanted);
