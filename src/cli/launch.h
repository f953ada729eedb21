/* What the commands that run a program share: `bawn run`, srt and bawn-shell. */
#pragma once

#include "cli/options.h"
#include "run/run.h"

/* Loads the policy, becomes its user, sets its limits, runs run.argv, and prints the outcome.
 * run.policy and run.limits are filled in here. Returns the status to exit with. */
int cli_launch(const struct options *options, struct run run);

enum {
    DEFAULT_IDLE_MS = 15 * 60 * 1000,
};

/* The same in the sandbox called `name`, which these options start if it is not running. It ends
 * once no command has run in it for `idle_ms`. */
int cli_launch_named(const struct options *options, const char *name, uint64_t idle_ms,
                     char *const *argv);
