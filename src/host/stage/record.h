/* The form of a stage's own files: a series of records, each a fixed count of hexadecimal numbers,
 * every one followed by a space, then a path and a NUL. A path can hold any other byte. */
#pragma once

#include "host/stage/files.h"
#include "lib/base/buf.h"
#include "lib/base/cursor.h"

enum {
    IDENTITY_NUMBERS = 5
};

void record_add(struct buf *out, const uint64_t *numbers, size_t count, const char *path);
/* False for a damaged record, or a path that is not absolute and clean. *path points into the
 * cursor's bytes. */
MUST_USE bool record_next(struct cursor *cursor, uint64_t *numbers, size_t count,
                          const char **path);

void identity_to_numbers(const struct identity *identity, uint64_t *numbers);
struct identity identity_from_numbers(const uint64_t *numbers);
