/* Tells the launcher of each change in a grant before it happens, so that it can keep the earlier
 * version for `bawn undo`. The guard itself cannot reach that store. */
#pragma once

#include "lib/checks/checker.h"

#include <pthread.h>

enum {
    RECENT_SLOTS = 256,
};

/* Zero-initialise it, with the lock. */
struct undo_notices {
    pthread_mutex_t lock;
    int socket;              /* 0 until the first notice */
    uint64_t first_time;     /* of that notice */
    struct strv rebuildable; /* the folders that were seen to hold their marker */
    struct {
        uint64_t path;
        int64_t at;
    } created[RECENT_SLOTS];
};

/* For an operation that is about to be performed. Returns 0, or a negative errno for the caller
 * after recording why. */
MUST_USE int undo_notices_send(struct checker *checker, const struct file_op *op);
/* For a removal or a rename that has left its target in place. */
void undo_notices_take_back(struct checker *checker, const struct file_place *target);
/* Once the command has ended. A tunnel would wait for the stream, as it does for a connection. */
void undo_notices_end(const struct checker *checker);
/* Whether versions are kept, but not of this real path, because it can be rebuilt. */
bool undo_leaves_out(struct checker *checker, const char *path);
/* Whether versions of this real path are kept at all. Calls must not overlap. */
bool undo_covers(struct checker *checker, const char *path);
