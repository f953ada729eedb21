/* Writes one run's part of the store (store.h). Its memory does not grow with the files that are
 * changed or removed, only with those that are moved. */
#pragma once

#include "host/undo/losses.h"
#include "host/undo/store.h"
#include "lib/policy/policy.h"
#include "lib/protocol/service.h"

struct recorder;

/* Touches nothing until the first change. `undoing` is NULL, or what store.h has for an undo, and
 * then no file is too large. All must outlive the result. */
MUST_USE struct recorder *recorder_new(const struct policy *policy, const char *command,
                                       json_t *undoing);

/* Makes the run's directory, as the first change does. Returns -1 with errno set. */
MUST_USE int recorder_begin(struct recorder *recorder);

/* Keeps what a change is about to destroy. Returns 0, or the errno for which the change must not be
 * made. A NULL recorder keeps nothing. */
MUST_USE int recorder_note(struct recorder *recorder, enum undo_kind kind, const char *path,
                           const char *source);

/* For a path that was made at `time`, with nobody waiting. `parent` is its directory as it was. */
void recorder_note_created(struct recorder *recorder, const char *path,
                           const struct identity *parent, uint64_t time);

void recorder_note_left(struct recorder *recorder, const char *path, const struct identity *found);

/* Copies a file into the store. `copy` is good while the recorder is. Returns -1 with errno set. */
MUST_USE int recorder_keep(struct recorder *recorder, const char *path, struct kept_copy *copy);

/* Notes how the paths were left that have not changed for a moment. Returns the milliseconds until
 * that is due again, or -1. */
int recorder_settle(struct recorder *recorder);

/* Settles everything and frees it. If `summary` is not NULL, it gets the line of losses.h. Returns
 * the run's name in the store, which is empty if nothing was recorded. */
struct run_id recorder_finish(struct recorder *recorder, struct buf *summary);

#define RECORDER_OBJECTION                                                                         \
    "the earlier version cannot be kept for `bawn undo`, so this needs --no-undo"
