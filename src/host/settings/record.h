/* Files of bawn's state: records, which grow, and caches, which only save time. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdint.h>
#include <sys/stat.h>

MUST_USE int record_append(const char *path, const struct buf *bytes, struct error *err);

/* Replaces a cache, unless the place belongs to another user. */
void cache_write(const char *path, const struct buf *content);
/* Fills an empty buffer, unless the file is damaged or from another release. */
void cache_read(const char *path, struct buf *content);
/* A number that changes whenever the file does, or 0 if it changed so lately that a further change
 * could get the same time. */
uint64_t change_stamp(const struct stat *status);
