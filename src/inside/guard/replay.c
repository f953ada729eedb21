#include "inside/guard/replay.h"

#include <time.h>

static struct replay_slot *slot_of(struct replay *replay, pid_t thread)
{
    return &replay->slots[(size_t)thread % REPLAY_SLOTS];
}

bool replay_begin(struct replay *replay, pid_t thread)
{
    for (;;) {
        pid_t found = 0;
        if (atomic_compare_exchange_strong(&slot_of(replay, thread)->serving, &found, thread))
            return true;
        if (found != thread)
            return false; /* that one may wait for long */
        (void)nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

void replay_end(struct replay *replay, pid_t thread)
{
    slot_of(replay, thread)->serving = 0;
}

void replay_keep(struct replay *replay, pid_t thread, uint64_t call, long result)
{
    struct replay_slot *slot = slot_of(replay, thread);
    hold_lock(&replay->lock);
    slot->thread = thread;
    slot->call = call;
    slot->result = result;
}

bool replay_pending(struct replay *replay, pid_t thread)
{
    return slot_of(replay, thread)->thread == thread;
}

bool replay_take(struct replay *replay, pid_t thread, uint64_t call, long *result)
{
    struct replay_slot *slot = slot_of(replay, thread);
    hold_lock(&replay->lock);
    if (slot->thread != thread)
        return false;
    slot->thread = 0;
    *result = slot->result;
    return slot->call == call;
}
