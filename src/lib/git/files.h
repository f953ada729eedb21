/* The little that the defaults need from git's files. All of them may have been written inside a
 * sandbox, so each read is capped and never blocks. */
#pragma once

#include "lib/base/io.h"

#include <stdbool.h>

enum {
    GIT_TEXT_MOST_BYTES = 1 << 20,
};

/* The last value of a lower-case key in one config file, or NULL. The caller frees it. */
MUST_USE char *git_config_value(const char *file, const char *key);
/* Applies the patterns of an ignore file to a regular file, by its path from where they apply. */
void git_ignore_apply(const char *patterns, const char *name, bool *ignored);
