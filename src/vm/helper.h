/* The host's programs that a virtual machine needs. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <sys/types.h>

enum {
    HELPER_MOST_FDS = 10
};

struct helper {
    char *const *argv;        /* the first is a path */
    int fds[HELPER_MOST_FDS]; /* become 0, 1, 2 and so on; it inherits no other */
    size_t fd_count;
    /* Called in the child, or NULL. */
    int (*prepare)(struct error *err);
};

/* Looks in the system's directories, not on PATH, which may lead into the workspace. Returns NULL
 * or a path that the caller frees. */
MUST_USE char *helper_find(const char *name);

/* Starts it with an empty environment, in a session of its own. It dies with the caller. */
MUST_USE pid_t helper_start(const struct helper *helper, struct error *err);

/* Runs a program with one option to its end, and adds all that it prints to `output`. */
MUST_USE int helper_output(const char *program, const char *option, int input,
                           int (*prepare)(struct error *err), struct buf *output,
                           struct error *err);

/* Kills and reaps it, unless *pid is 0 or less, and sets that to 0. */
void helper_end(pid_t *pid);
