/* The sandbox's own /dev. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

struct devices {
    const struct strv *paths;
    struct device *copies;
};

/* Copies the mounts of those devices. */
MUST_USE int devices_copy(const struct strv *paths, struct devices *devices, struct error *err);

/* Replaces /dev by a read-only directory of those, which it releases, and new terminals. Returns a
 * descriptor through which that directory can still be written. */
MUST_USE int devices_mount(struct devices *devices, struct error *err);
