/* Whether a text is what git makes of other texts. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* Whether some three of the texts merge to `result`, with or without conflicts. The marks of a
 * conflict may have any labels. */
bool git_merges_give(const struct policy *policy, const char *git_dir, const struct buf *texts,
                     size_t count, const struct buf *result);
