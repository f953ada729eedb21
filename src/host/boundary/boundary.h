/* The table of walls that a policy can run behind. */
#pragma once

#include "host/sandbox/launch.h"

struct boundary {
    const char *name;
    /* Starts the inside of a sandbox and returns the process whose end is the sandbox's. Killing
     * that process must leave nothing behind. It refuses, by name, a rule that it cannot hold. */
    pid_t (*start)(struct launch *launch, struct error *err);
    /* Whether the programs that it needs are here; the error has the fix. It runs none of them and
     * changes nothing. NULL if it needs none. */
    int (*check)(const struct policy *policy, struct error *err);
    enum boundary_bit bit; /* for the column of keys.def */
    /* Write rules are not held as the command writes, but by a stage that is applied on exit. */
    bool staged;
    bool fixed_mounts; /* nothing can be covered once the command runs */
    bool sets_limits;  /* it needs no limits_create() */
};

/* The boundary that the policy asks for, or else native, or else landlock. NULL if there is none,
 * or it cannot hold some rule. */
const struct boundary *boundary_choose(const struct policy *policy, struct error *err);
/* Makes the choice a rule of the policy, unless it has one. */
void boundary_record(const struct boundary *boundary, struct policy *policy);

/* Each boundary in turn, weakest first, and then NULL. */
const struct boundary *boundary_at(size_t index);
/* As `check`. The policy may be NULL. Every boundary also needs what the native one does: user
 * namespaces, or for a container what the guard needs. */
MUST_USE int boundary_available(const struct boundary *boundary, const struct policy *policy,
                                struct error *err);
