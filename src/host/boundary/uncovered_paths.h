/* The hidden paths that a container would see if the host created or replaced them. Nothing can
 * mount in a running container, so the run must then end. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct uncovered_path {
    char *path;
    uint64_t identity; /* 0 while it is absent */
};

/* Zero-initialise it. It lasts as long as the supervisor's process. */
struct uncovered_paths {
    struct uncovered_path *list;
    size_t count;
};

void uncovered_paths_add(struct uncovered_paths *uncovered_paths, const char *path);
/* Fails if one has come into view. */
MUST_USE int uncovered_paths_check(struct uncovered_paths *uncovered_paths, struct error *err);
