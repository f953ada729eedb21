/* The sandbox's own /dev. */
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
