/* The thread that made a call: its memory, descriptors and state. Failures are negative errnos. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

struct call;

enum {
    CALLER_SLOTS = 8,
};

/* Handles on a recent caller. Each fails once its thread is gone, so a reused id is noticed. */
struct caller {
    pid_t thread; /* 0 when free */
    int pidfd;
    int status;
    bool by_leader; /* the pidfd is the process's, which may outlive the thread */
};

struct caller_status {
    pid_t process;
    unsigned threads;
    uint64_t own_signals; /* pending for the thread, and not blocked */
    uint64_t shared_signals;
};

void caller_forget(struct caller *caller);

/* Bytes in the caller's memory. */
struct iovec caller_range(uint64_t address, size_t len);
MUST_USE int caller_fetch(const struct call *call, uint64_t address, void *bytes, size_t len);
MUST_USE int caller_store(const struct call *call, uint64_t address, const void *bytes, size_t len);
/* A string with its NUL in `size` bytes, or -ENAMETOOLONG. */
MUST_USE int caller_fetch_text(const struct call *call, uint64_t address, char *text, size_t size);

/* A descriptor for the same open file as the caller's `fd`. On the landlock boundary it is only for
 * the same file, with O_PATH. */
MUST_USE int caller_descriptor(const struct call *call, int fd);

/* How the caller has `fd` open, if `copy` came from it: a sum of R_OK and W_OK. */
int caller_access(const struct call *call, int fd, int copy);

/* Like caller_descriptor(), but AT_FDCWD gives the caller's current directory. */
MUST_USE int caller_directory(const struct call *call, int fd);

MUST_USE int caller_status(const struct call *call, struct caller_status *status);
/* Gives the worker the caller's umask. */
MUST_USE int caller_adopt_umask(const struct call *call);

/* After that: the mode to ask for when the worker makes a file in this directory. */
mode_t caller_mode(const struct call *call, int directory, uint64_t mode);
