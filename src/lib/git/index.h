/* The names in git's index, in any of its versions. Of a split index, only those that are not
 * shared. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>

/* Returns whether `is_wanted` is true of one of the names. It ends there, or at a fault. */
bool git_index_find(const struct buf *index, bool (*is_wanted)(void *context, const char *name),
                    void *context);
/* Whether it lists this relative path or one beneath it. */
bool git_index_holds(const struct buf *index, const char *relative);
