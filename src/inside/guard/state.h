/* What the guard's threads share, and what each keeps to itself. */
#pragma once

#include "inside/guard/bound.h"
#include "inside/guard/caller.h"
#include "inside/guard/guard.h"
#include "inside/guard/hard_links.h"
#include "inside/guard/mounts.h"
#include "inside/guard/pool.h"
#include "inside/guard/replay.h"
#include "inside/landlock/ipc.h"
#include "inside/landlock/sockets.h"
#include "lib/policy/verdict.h"

#include <time.h>

enum {
    REPORTED_SLOTS = 1024,
    GUESS_BYTES = 256,
};

struct guard {
    struct guard_config config;
    struct checker *checker;
    int listener;
    int abi;                 /* of Landlock, as the command is held to it */
    int proc;                /* /proc */
    int own_fds;             /* /proc/self/fd */
    uint64_t interlock_base; /* differs between sandboxes; where it does not, calls take turns */
    _Atomic bool descriptors_shared; /* two processes may have one table of descriptors */
    pthread_mutex_t directory_lock;  /* held while the current directory matters */
    struct pool pool;
    struct replay replay;
    struct bound bound;
    struct hard_links hard_links;
    struct own_sockets sockets;
    struct ipc_objects ipc_objects;
    _Atomic uint64_t reported[REPORTED_SLOTS]; /* hashes of recent events */
};

/* A worker has a current directory and a umask of its own, except on the landlock boundary: Docker
 * refuses every unshare(). */
struct worker {
    struct guard *guard;
    pid_t thread;
    struct caller callers[CALLER_SLOTS];
    struct mounts mounts;
    mode_t umask;
    char last_directory[GUESS_BYTES]; /* perhaps cut short */
    bool has_timer;
    timer_t timer; /* interrupts a call that waits */
};

/* False if this was asked lately. */
bool guard_is_news(struct guard *guard, const char *kind, const char *target);

/* Sends the event of a verdict on a read or a socket, unless it was sent lately. */
void guard_report(struct guard *guard, const char *kind, const char *target,
                  const struct verdict *verdict);

/* Whether a thread id is one of init's own. When in doubt, it is. */
bool guard_owns_thread(const struct guard *guard, pid_t thread);

/* Tells the launcher and ends the process, and the sandbox with it. */
_Noreturn void guard_abort(struct guard *guard, const char *action);
