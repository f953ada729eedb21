/* The process that runs a container engine and clears up after it. It is apart from the supervisor
 * so that it can still do so when that, or the launcher, is killed. */
#pragma once

#include "host/boundary/engine.h"

struct engine_runner {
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

/* Returns its process id and, in *stop socket, a socket that reaches its end when the container and
 * the scratch directory are gone. Closing that socket ends the container. */
MUST_USE pid_t engine_runner_start(const struct engine_runner *engine_runner, int *stop_socket,
                                   struct error *err);
/* For a scratch directory that no runner was given. */
void engine_runner_remove_scratch(const char *scratch);
