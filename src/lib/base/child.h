/* Running another program. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

enum {
    CHILD_MOST_FDS = 10
};

struct child {
    char *const *argv; /* the first is an absolute path */
    char *const *envp; /* NULL for none */
    /* These become 0, 1, 2 and so on, with /dev/null for -1. It inherits no other. */
    int fds[CHILD_MOST_FDS];
    size_t fd_count;
    int (*prepare)(struct error *err); /* called in the child, or NULL */
    bool keeps_directory;
};

/* Looks in the system's directories, not on PATH, which may lead into the workspace. Returns NULL
 * or a path that the caller frees. */
MUST_USE char *child_find(const char *name);

/* Starts it in a session of its own, in / by default, with no signal blocked or ignored. */
MUST_USE pid_t child_start(const struct child *child, struct error *err);

/* For a `prepare`: from now on, this system call succeeds and does nothing if its first argument,
 * an int, has all of `bits`. Returns -1 with errno set. */
MUST_USE int child_skip_call(unsigned number, unsigned bits);

/* Runs a program with one option to its end, and adds all that it prints to `output`. */
MUST_USE int child_output(const char *program, const char *option, int input,
                          int (*prepare)(struct error *err), struct buf *output, struct error *err);

/* Runs a program with this process's variables, and adds what it prints. Returns as child_wait().
 */
MUST_USE int child_capture(char *const *argv, const struct buf *input, struct buf *output,
                           struct buf *errors, int patience_ms);
/* Starts a program with this process's variables, which nobody waits for. */
void child_start_detached(char *const *argv);
/* Reaps it, and kills it first if it has not ended in that time (-1 for no limit). Returns its wait
 * status. */
int child_wait(pid_t pid, int patience_ms);
