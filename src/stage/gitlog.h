/* Lists commits with the host's git, which sees the two object stores and nothing else: it runs in
 * an empty repository of bawn's, with no configuration, attributes, hooks or refs from anywhere. */
#pragma once

#include "stage/refs.h"

enum {
    GITLOG_MOST_COMMITS = 1000
};

/* An array of {id, author, subject, files}, newest first, for the commits that the refs in `from`
 * reach and those in `not_from` do not. NULL after a failure. */
MUST_USE json_t *gitlog_between(const struct store *store, const struct repository *repository,
                                json_t *from, json_t *not_from, struct error *err);
