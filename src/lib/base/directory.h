/* Listing, finding and removing directories. An int of -1 comes with errno set. */
#pragma once

#include "lib/base/macros.h"
#include "lib/base/strv.h"

#include <dirent.h>
#include <stdint.h>
#include <sys/stat.h>

/* Adds the names in a directory, sorted. A link as the last component is not followed. */
MUST_USE int list_names(int directory, const char *path, struct strv *names);
/* The deepest directory that exists at or above a clean absolute path. The caller frees it. */
MUST_USE char *nearest_directory(const char *path, struct stat *status);
/* What a file or a tree takes on disk, as far as it can be read. */
uint64_t directory_bytes(const char *path);
/* rm -rf, whatever the modes and the depth. It follows no link. A missing name is no failure. */
MUST_USE int remove_tree(int directory, const char *name);

/* Reads the entries of a directory but "." and "..", in its own order. One that cannot be opened
 * has none. Leaving the loop in any way closes it. `stream` is the name of its DIR. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_entry(entry, stream, path)                                                        \
    for (__attribute__((cleanup(directory_close))) DIR *stream = opendir(path); stream;            \
         directory_close(&(stream)))                                                               \
        for (const struct dirent *entry; ((entry) = directory_next(stream));)
/* NOLINTEND(bugprone-macro-parentheses) */
const struct dirent *directory_next(DIR *stream);
void directory_close(DIR **stream);
