/* Bytes that must not outlive their use. The type is opaque, so that one cannot reach a format
 * string or a JSON value by accident. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

struct secret;

MUST_USE struct secret *secret_new(struct cursor bytes);
/* Moves the content of `buf` into a secret and wipes the buffer. */
MUST_USE struct secret *secret_take(struct buf *buf);
/* Valid as long as the secret. */
struct cursor secret_reveal(const struct secret *secret);
/* Wipes and frees *secret, if there is one, and sets it to NULL. */
void secret_free(struct secret **secret);

/* buf_free() for a buffer that held secret bytes. Reserve its room first: growing leaves copies. */
void buf_wipe(struct buf *buf);

#define autosecret __attribute__((cleanup(secret_free)))
#define autowipe __attribute__((cleanup(buf_wipe)))

static inline struct cursor bytes_of_text(const char *text)
{
    return cursor_over(text, strlen(text));
}

static inline struct cursor bytes_of_buf(const struct buf *buf)
{
    return cursor_over(buf_text(buf), buf->len);
}

static inline bool bytes_equal(struct cursor left, struct cursor right)
{
    return left.left == right.left && (left.left == 0 || memcmp(left.at, right.at, left.left) == 0);
}

/* The first occurrence of `needle`, or NULL. */
static inline const uint8_t *bytes_find(struct cursor text, struct cursor needle)
{
    return text.left > 0 ? memmem(text.at, text.left, needle.at, needle.left) : NULL;
}

static inline void buf_add_bytes(struct buf *buf, struct cursor bytes)
{
    buf_add(buf, bytes.at, bytes.left);
}
