/* Host paths that the sandbox, in this run or an earlier one, could have had a hand in. */
#pragma once

#include "gateway/secrets/secret.h"
#include "lib/policy/policy.h"

enum exposure {
    EXPOSURE_NONE,
    EXPOSURE_WRITABLE,   /* the path passes through a write grant or the workspace */
    EXPOSURE_REDIRECTED, /* and through a symbolic link there, which could lead anywhere */
};

/* `path` is absolute. */
enum exposure exposure_of(const struct policy *policy, const char *path);

/* Appends a regular file of at most MOST_MASKED_BYTES to `out`, which the caller wipes.
 * Where the sandbox can write, no link is followed. err->code is ENOENT for a missing file. */
MUST_USE int read_private_file(const struct policy *policy, const char *path, struct buf *out,
                               struct error *err);
