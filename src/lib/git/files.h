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
/* The real path that a file such as .git or commondir names, or NULL. The caller frees it. */
MUST_USE char *git_follow_pointer(const char *directory, const char *name);
