/* Turns changes into the steps of an apply. No I/O happens here. */
#pragma once

#include "stage/journal.h"
#include "stage/refusal.h"
#include "stage/scan.h"

/* Plans the changes at and beneath `paths`, or all of them, and the directories that they need.
 * Without `force`, a conflict refuses its path, and inside a git directory all of that directory,
 * whose files make sense only together. A step's `after` is the file in the layer. */
void plan_steps(const struct store *store, const struct changes *changes, const struct strv *paths,
                bool force, struct journal *journal, struct refusals *refusals);
