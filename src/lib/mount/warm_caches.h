/* Package caches that start as the host's, with the command's writes kept in a layer above.
 *
 * Two overlays cannot write to one layer, and runs overlap. So the layers are numbered, and a run
 * locks the first that is free and reads the others through it. A run that finds them all free
 * first merges them into layer 0. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/plan.h"

/* For each step that is a cache, sets its -1 in `trees` to a detached, writable mount, unless the
 * filesystems cannot make an overlay; that cache must then start empty. The caller has user and
 * mount namespaces of its own, and sees the host's files. It holds the layer's lock until it ends.
 *
 * The layers are in "caches" of the plan's `cache_store`, where no sandbox can write. Writes that
 * must not last go to its `cache_scratch`, an empty directory, if it has one. */
MUST_USE int warm_caches_open(const struct plan *plan, int *trees, struct error *err);
