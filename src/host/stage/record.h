/* The form of a stage's own files: a series of records, each a fixed count of hexadecimal numbers,
 * every one followed by a space, then a path and a NUL. A path can hold any other byte. */
#pragma once

#include "host/stage/files.h"
#include "lib/base/buf.h"
#include "lib/base/cursor.h"

/* `numbers` is a struct of `size` bytes that has nothing but uint64_t in it. Its layout is thus
 * part of a stored format. */
void record_add(struct buf *out, const void *numbers, size_t size, const char *path);
/* False for a damaged record, or a path that is not absolute and clean. *path points into the
 * cursor's bytes. */
MUST_USE bool record_next(struct cursor *cursor, void *numbers, size_t size, const char **path);
