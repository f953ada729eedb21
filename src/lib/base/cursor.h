/* Bounds-checked reading for parsers. A read past the end returns false and moves nothing. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
};

static inline struct cursor cursor_over(const void *bytes, size_t len)
{
    return (struct cursor){.at = bytes, .left = len};
}

/* Moves the next `len` bytes into `part`, which may be NULL to skip them. */
MUST_USE static inline bool cursor_take(struct cursor *cursor, size_t len, struct cursor *part)
{
    if (len > cursor->left)
        return false;
    if (part)
        *part = cursor_over(cursor->at, len);
    if (len > 0)
        cursor->at += len;
    cursor->left -= len;
    return true;
}

/* Reads a big-endian number of one to four bytes. */
MUST_USE static inline bool cursor_number(struct cursor *cursor, size_t width, uint32_t *value)
{
    struct cursor digits;
    if (!cursor_take(cursor, width, &digits))
        return false;
    *value = 0;
    for (size_t i = 0; i < width; i++)
        *value = *value << 8 | digits.at[i];
    return true;
}

/* Reads a big-endian length of `width` bytes, then that many bytes. */
MUST_USE static inline bool cursor_counted(struct cursor *cursor, size_t width, struct cursor *part)
{
    struct cursor rest = *cursor;
    uint32_t len = 0;
    if (!cursor_number(&rest, width, &len) || !cursor_take(&rest, len, part))
        return false;
    *cursor = rest;
    return true;
}

/* Moves the bytes before the next `delimiter` into `part` and skips the delimiter. */
MUST_USE static inline bool cursor_until(struct cursor *cursor, uint8_t delimiter,
                                         struct cursor *part)
{
    const uint8_t *found = cursor->left ? memchr(cursor->at, delimiter, cursor->left) : NULL;
    return found && cursor_take(cursor, (size_t)(found - cursor->at), part) &&
           cursor_take(cursor, 1, NULL);
}
