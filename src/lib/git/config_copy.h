/* A repository's config less its credentials, and the way back from an edit of that copy. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>

/* Adds the copy, with `note` in its first line, and returns whether anything was withheld. A URL
 * loses its credentials and any other such line becomes a comment. Each of those lines ends in a
 * number, by which config_copy_merge() knows it. */
bool config_copy_make(const struct buf *real, const char *note, struct buf *copy);

/* Adds the edited copy with the withheld lines put back. False if the edit would drop or change a
 * credential, or give one another meaning. */
MUST_USE bool config_copy_merge(const struct buf *real, const struct buf *edited,
                                struct buf *merged);
