/* The sandbox's own /dev and /proc. */
#pragma once

#include "policy/policy.h"

struct devices {
    struct strv paths;
    struct device *copies;
};

/* Copies the mounts of the harmless devices and of those that the policy lists. */
MUST_USE int devices_copy(const struct policy *policy, struct devices *devices, struct error *err);

/* Replaces /dev by a read-only directory of those, which it releases, and new terminals. Returns a
 * descriptor through which that directory can still be written. */
MUST_USE int devices_mount(struct devices *devices, struct error *err);

/* Mounts a /proc that shows only the sandbox's processes. */
MUST_USE int proc_mount(struct error *err);
/* Makes the machine's settings in it read-only. */
MUST_USE int proc_freeze(struct error *err);
