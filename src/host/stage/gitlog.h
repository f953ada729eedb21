/* Lists commits with the host's git. */
#pragma once

#include "host/stage/git_copy.h"

enum {
    GITLOG_MOST_COMMITS = 1000
};

/* An array of {id, author, subject, files}, newest first, for the commits that the refs in `from`
 * reach and those in `not_from` do not. NULL after a failure. */
MUST_USE json_t *gitlog_between(const struct git_copies *copies, json_t *from, json_t *not_from,
                                struct error *err);
