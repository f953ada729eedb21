/* The process that runs a container engine and clears up after it. It is apart from the supervisor
 * so that it can still do so when that, or the launcher, is killed. */
#pragma once

#include "boundary/engine.h"

struct warden {
    const struct engine *engine;
    char *const *argv;
    const struct shares *shares;
    const char *scratch;
    bool needs_empty_image;
    int standard; /* the engine's standard input and output, or -1 */
    int log;
    /* Held until the container is gone: the launcher waits for the end of its control socket. */
    int control;
};

/* Returns its process id and, in *lifeline, a socket that reaches its end when the container and
 * the scratch directory are gone. Closing that socket ends the container. */
MUST_USE pid_t warden_start(const struct warden *warden, int *lifeline, struct error *err);
/* For a scratch directory that no warden was given. */
void warden_remove_scratch(const char *scratch);
