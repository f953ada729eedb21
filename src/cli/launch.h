/* What the commands that run a program share: `bawn run`, srt and bawn-shell. */
#pragma once

#include "cli/options.h"
#include "run/run.h"

/* Zero-initialise it for none. */
struct launch_extras {
    const char *learn; /* --learn */
    int control_fd;    /* from cli_control_fd() */
    uint64_t ask_timeout_ms;
    /* Adds defaults to the loaded policy, before anything else sees it. */
    void (*amend)(struct policy *policy, const void *context);
    const void *context;
    int failure_status; /* stands for EXIT_BAWN when bawn itself failed */
};

/* Loads the policy, becomes its user, sets its limits, runs run.argv, and prints the outcome.
 * run.policy, run.boundary and run.limits are filled in here. Returns the status to exit with. */
int cli_launch_with(const struct options *options, struct run run,
                    const struct launch_extras *extras);

/* Reads the value of --control-fd. Call it before anything is opened. */
MUST_USE int cli_control_fd(const char *text, int *fd, struct error *err);

enum {
    DEFAULT_IDLE_MS = 15 * 60 * 1000,
};

/* The same in the sandbox called `name`, which these options start if it is not running. It ends
 * once no command has run in it for `idle_ms`. */
int cli_launch_named(const struct options *options, const char *name, uint64_t idle_ms,
                     char *const *argv);

/* A duration, or "0". */
MUST_USE int cli_parse_idle(const char *text, uint64_t *idle_ms, struct error *err);

/* bash, or sh where there is none. */
const char *cli_shell(void);
