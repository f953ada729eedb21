/* The change stamps of many directories, taken on several cores. In a large workspace they are the
 * largest part of a start. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NOT_A_DIRECTORY UINT64_C(2) /* no stamp is even but 0 */

/* `path` is relative to `root`, and its last name is not followed. */
uint64_t stamp_of_directory(int root, const char *path);

/* One for each path. The caller frees it. */
uint64_t *stamps_of_directories(int root, const char *const *paths, size_t count);
