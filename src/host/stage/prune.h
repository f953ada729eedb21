/* Takes entries out of the layers, so that later staged runs see the real files there again. */
#pragma once

#include "host/stage/journal.h"
#include "host/stage/progress.h"

/* For a stage that is held. Removes what no longer differs from the workspace, and the changes at
 * and beneath the absolute paths in `discard`, then brings the baseline up to date. A kill loses no
 * other change. Returns whether the layers still hold anything. */
MUST_USE int prune_layers(const struct store *store, const struct strv *discard,
                          const struct progress *progress, struct error *err);
/* After an apply: a directory that it renamed has brought real files beneath the layer's copy. This
 * keeps the command's view as it was, and takes those files as the ones that the stage saw. */
MUST_USE int prune_follow_renames(const struct store *store, const struct journal *journal,
                                  struct error *err);
