/* Package caches that start as the host's, with the command's writes kept in a layer above.
 *
 * Two overlays cannot write to one layer, and runs overlap. So the layers are numbered, and a run
 * locks the first that is free and reads the others through it. A run that finds them all free
 * first merges them into layer 0. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

struct warm_request {
    const char *store;         /* the layers are in STORE/caches; no sandbox can write there */
    const char *home;          /* the host's */
    const char *scratch;       /* NULL, or an empty directory for writes that must not last */
    const struct strv *caches; /* real paths of the host's directories */
};

/* Sets trees[i] to a detached, writable mount for cache i, or to -1 where the filesystems cannot
 * make an overlay; that cache must then start empty. The caller has user and mount namespaces of
 * its own, and sees the host's files. `lock` is set to a descriptor that must stay open for as
 * long as the mounts are in use, or to -1. */
MUST_USE int warm_caches_open(const struct warm_request *request, int *trees, int *lock,
                              struct error *err);
