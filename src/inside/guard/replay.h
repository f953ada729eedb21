/* Before Linux 5.19 any signal takes a caller away from a call that the guard has begun, and the
 * caller then makes it again. The result that could not be delivered is kept for that second
 * time, so that the operation is not performed twice. */
#pragma once

#include "inside/lock.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    REPLAY_SLOTS = 256,
};

struct replay {
    pthread_mutex_t lock;
    struct replay_slot {
        _Atomic pid_t serving; /* the thread whose call a worker has now, or 0 */
        _Atomic pid_t thread;  /* whose result is kept, or 0 */
        uint64_t call;         /* a hash of its arguments */
        long result;
    } slots[REPLAY_SLOTS];
};

/* Waits while another worker still serves a call that this thread was taken away from. Returns
 * whether replay_end() is due. */
bool replay_begin(struct replay *replay, pid_t thread);
void replay_end(struct replay *replay, pid_t thread);
void replay_keep(struct replay *replay, pid_t thread, uint64_t call, long result);
/* Takes no lock. */
bool replay_pending(struct replay *replay, pid_t thread);
/* Forgets the thread's result, and gives it if `call` is the one it was kept for. */
bool replay_take(struct replay *replay, pid_t thread, uint64_t call, long *result);
