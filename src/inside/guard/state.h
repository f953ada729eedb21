/* What the guard's threads share, and what each keeps to itself. */
#pragma once

#include "inside/guard/bound.h"
#include "inside/guard/caller.h"
#include "inside/guard/guard.h"
#include "inside/guard/hard_links.h"
#include "inside/guard/pool.h"
#include "inside/landlock/ipc.h"
#include "inside/landlock/sockets.h"
#include "lib/policy/verdict.h"

#include <time.h>

enum {
    REPORTED_SLOTS = 1024,
    REPLAY_SLOTS = 256,
    MOUNT_SLOTS = 16,
    GUESS_BYTES = 256,
};

/* Tells the sandbox's mounts from others. A descriptor that was inherited or received can lead to
 * a mount of the host's, which is not read-only and whose paths mean something else. */
enum mount_kind {
    MOUNT_FOREIGN, /* the host's, or the kernel's own for pipes, sockets and memory files */
    MOUNT_TREE,
    MOUNT_PROC,
    MOUNT_TERMINALS,
};

/* Before Linux 5.19 any signal takes a caller away from a call that the guard has begun, and the
 * caller then makes it again. The result that could not be delivered is kept for that second
 * time, so that the operation is not performed twice. Threads share these by their ids. */
struct replay {
    _Atomic pid_t serving; /* the thread whose call a worker has now, or 0 */
    _Atomic pid_t thread;  /* whose result is kept, or 0 */
    uint64_t fingerprint;  /* of that call */
    long result;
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
    pthread_mutex_t replay_lock;
    struct replay replays[REPLAY_SLOTS];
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
    struct known_mount {
        uint64_t id;
        enum mount_kind kind;
    } mounts[MOUNT_SLOTS]; /* the last of the sandbox's that were met */
    size_t mounts_met;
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
