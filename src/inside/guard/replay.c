#include "inside/guard/replay.h"

#include <time.h>

bool replay_begin(struct replay *replay, pid_t thread)
{
    const struct timespec pause = {.tv_nsec = 50000};
    for (;;) {
        pid_t found = 0;
        if (atomic_compare_exchange_strong(&replay->serving[(size_t)thread % REPLAY_SLOTS], &found,
                                           thread))
            return true;
        if (found != thread)
            return false; /* that one may wait for long */
        (void)nanosleep(&pause, NULL);
    }
}

void replay_end(struct replay *replay, pid_t thread)
{
    replay->serving[(size_t)thread % REPLAY_SLOTS] = 0;
}

void replay_keep(struct replay *replay, pid_t thread, uint64_t call, long result)
{
    size_t slot = (size_t)thread % REPLAY_SLOTS;
    (void)pthread_mutex_lock(&replay->lock);
    replay->slots[slot].thread = thread;
    replay->slots[slot].call = call;
    replay->slots[slot].result = result;
    (void)pthread_mutex_unlock(&replay->lock);
}

bool replay_pending(struct replay *replay, pid_t thread)
{
    return replay->slots[(size_t)thread % REPLAY_SLOTS].thread == thread;
}

bool replay_take(struct replay *replay, pid_t thread, uint64_t call, long *result)
{
    size_t slot = (size_t)thread % REPLAY_SLOTS;
    bool same = false;
    (void)pthread_mutex_lock(&replay->lock);
    if (replay->slots[slot].thread == thread) {
        replay->slots[slot].thread = 0;
        same = replay->slots[slot].call == call;
        *result = replay->slots[slot].result;
    }
    (void)pthread_mutex_unlock(&replay->lock);
    return same;
}
