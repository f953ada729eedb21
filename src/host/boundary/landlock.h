/* The landlock boundary: the guard alone, with no namespace and no mount. */
#pragma once

#include "host/sandbox/launch.h"

/* Starts the guard's parent and returns its process id. */
MUST_USE pid_t landlock_start(const struct launch *launch, struct error *err);

MUST_USE int landlock_check(const struct policy *policy, struct error *err);
