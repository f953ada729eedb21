/* Running a command in a named sandbox, which is started if there is none. */
#pragma once

#include "run/keeper.h"

struct join {
    const char *name;
    char *const *argv;
    uint64_t idle_ms;
    /* Equal for equal options and 0 for none, so that a command which asks for other rules can be
     * told. */
    uint64_t request_digest;
    /* Called in a new, detached process. It loads the policy, completes the run and runs it; what
     * it prints to stderr reaches the user who started it. Returns that process's exit status. */
    int (*keep)(const void *context, struct run run);
    const void *context;
};

/* Like run_command(). */
void join_command(const struct join *join, struct run_result *result);
