/* Takes a run's changes back. Each path is replaced in one step, and one that is back already is no
 * longer due, so an undo that was killed is finished by judging and restoring again. */
#pragma once

#include "host/stage/refusal.h"
#include "host/undo/changes.h"
#include "lib/policy/policy.h"

/* Restores what is UNDO_DUE, as a run of its own, `id`, that can be undone. Adds each path that it
 * could not restore to `left`, and returns how many it did. It `is_whole` unless paths were chosen.
 */
size_t undo_restore(const struct policy *policy, struct undo_changes *changes, bool is_whole,
                    struct refusals *left, struct run_id *id);
