/* A growable byte string. Zero-initialise it. Once anything was added, data ends in a NUL that
 * len does not count. Callers that add untrusted bytes check len against their own limit. */
#pragma once

#include "lib/base/macros.h"

#include <stddef.h>

struct buf {
    char *data;
    size_t len;
    size_t cap;
};

/* Returns room for `extra` bytes after the content; buf_commit() counts those that were used. */
char *buf_reserve(struct buf *buf, size_t extra);
void buf_commit(struct buf *buf, size_t used);
void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_truncate(struct buf *buf, size_t len);
/* Removes the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);
/* The content as a string, "" when empty. */
const char *buf_text(const struct buf *buf);
/* Hands the content to the caller, who frees it, and leaves the buffer empty. */
MUST_USE char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);

#define autobuf __attribute__((cleanup(buf_free)))
