/* What the guard's threads share, and what each keeps to itself. */
#pragma once

#include "guard/bound.h"
#include "guard/caller.h"
#include "guard/guard.h"
#include "guard/hard_links.h"
#include "guard/mounts.h"
#include "guard/pool.h"
#include "guard/replay.h"
#include "policy/verdict.h"

#include <time.h>

enum {
    REPORTED_SLOTS = 1024,
};

struct guard {
    struct guard_config config;
    struct judge *judge;
    int listener;
    int abi;                 /* of Landlock, as the command is held to it */
    int proc;                /* /proc */
    int own_fds;             /* /proc/self/fd */
    uint64_t interlock_base; /* differs between sandboxes; where it does not, calls take turns */
    _Atomic bool descriptors_shared; /* two processes may have one table of descriptors */
    struct pool pool;
    struct replay replay;
    struct bound bound;
    struct hard_links hard_links;
    _Atomic uint64_t reported[REPORTED_SLOTS]; /* hashes of recent events */
};

/* A worker has a current directory and a umask of its own. */
struct worker {
    struct guard *guard;
    pid_t thread;
    struct callers callers;
    struct mounts mounts;
    mode_t umask;
    bool has_timer;
    timer_t timer; /* interrupts a call that waits */
};

/* Sends the event of a verdict on a read or a socket, unless it was sent lately. */
void guard_report(struct guard *guard, const char *kind, const char *target,
                  const struct verdict *verdict);

/* Whether a thread id is one of init's own. When in doubt, it is. */
bool guard_owns_thread(const struct guard *guard, pid_t thread);

/* Tells the launcher and ends the process, and the sandbox with it. */
_Noreturn void guard_abort(struct guard *guard, const char *action);
