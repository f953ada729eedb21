/* Paths as text; nothing here touches the filesystem. Returned char * are the caller's to free. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>

/* `name` if it is absolute, else directory/name. */
MUST_USE char *path_join(const char *directory, const char *name);
/* Removes repeated and trailing slashes, "." and ".." from an absolute path, in place. */
void path_clean(char *path);
/* For clean absolute paths: what follows `directory` in `path` ("" if they are equal), or NULL if
 * `path` is elsewhere. */
const char *path_below(const char *path, const char *directory);
/* The last component of a clean path. */
const char *path_name(const char *path);
/* The directory that holds a clean absolute path; "/" for "/". */
MUST_USE char *path_parent(const char *path);

/* Whether `path` is `directory` or beneath it. */
static inline bool path_within(const char *path, const char *directory)
{
    return path_below(path, directory) != 0;
}
