/* The hidden paths that a container would see if the host created or replaced them. Nothing can
 * mount in a running container, so the run must then end. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct sentinel {
    char *path;
    uint64_t identity; /* 0 while it is absent */
};

/* Zero-initialise it. It lasts as long as the supervisor's process. */
struct sentinels {
    struct sentinel *list;
    size_t count;
};

void sentinels_add(struct sentinels *sentinels, const char *path);
/* Fails if one has come into view. */
MUST_USE int sentinels_check(struct sentinels *sentinels, struct error *err);
