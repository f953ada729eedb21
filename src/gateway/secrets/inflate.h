/* Decodes the content codings gzip and deflate as their bytes arrive, in bounded steps. */
#pragma once

#include "gateway/secrets/secret.h"
#include "lib/base/error.h"

enum {
    INFLATE_STEP = 64 << 10,
};

struct inflater;

MUST_USE struct inflater *inflater_new(void);
/* Takes from `bytes` and appends to `out`, at most INFLATE_STEP bytes each. Returns 1 if there may
 * be more to give, and 0 once all of the input so far is decoded. */
MUST_USE int inflater_step(struct inflater *inflater, struct cursor *bytes, struct buf *out,
                           struct error *err);
/* Whether the input so far is empty or whole. */
bool inflater_complete(const struct inflater *inflater);
/* Takes NULL. */
void inflater_free(struct inflater *inflater);
