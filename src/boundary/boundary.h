/* The table of walls that a policy can run behind. */
#pragma once

#include "sandbox/launch.h"

struct boundary {
    const char *name;
    /* Starts the inside of a sandbox and returns the process whose end is the sandbox's. Killing
     * that process must leave nothing behind. It refuses, by name, a rule that it cannot hold. */
    pid_t (*start)(const struct launch *launch, struct error *err);
};

/* The boundary that the policy asks for, or NULL. */
const struct boundary *boundary_choose(const struct policy *policy, struct error *err);
