/* Takes entries out of the layers, so that later staged runs see the real files there again. */
#pragma once

#include "stage/progress.h"
#include "stage/store.h"

/* For a stage that is held. Removes what no longer differs from the workspace, and the changes at
 * and beneath the absolute paths in `discard`, then brings the baseline up to date. A kill loses no
 * other change. Returns whether the layers still hold anything. */
MUST_USE int prune_layers(const struct store *store, const struct strv *discard,
                          const struct progress *progress, struct error *err);
