#include "lib/base/buf.h"

#include "lib/base/mem.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (extra > SIZE_MAX / 4 || buf->len > SIZE_MAX / 4)
        abort();
    size_t needed = buf->len + extra + 1;
    if (buf->data == NULL || needed > buf->cap) {
        size_t doubled = buf->cap ? buf->cap * 2 : 64;
        buf->cap = needed > doubled ? needed : doubled;
        buf->data = xreallocarray(buf->data, buf->cap, 1);
        buf->data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void buf_commit(struct buf *buf, size_t used)
{
    buf->len += used;
    buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    char *room = buf_reserve(buf, len);
    if (len > 0)
        memcpy(room, bytes, len);
    buf_commit(buf, len);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (len < 0)
        abort();
    va_start(args, format);
    (void)vsnprintf(buf_reserve(buf, (size_t)len), (size_t)len + 1, format, args);
    va_end(args);
    buf_commit(buf, (size_t)len);
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len < buf->len) {
        buf->len = len;
        buf->data[len] = '\0';
    }
}

void buf_consume(struct buf *buf, size_t len)
{
    size_t rest = len < buf->len ? buf->len - len : 0;
    if (rest > 0)
        memmove(buf->data, buf->data + len, rest);
    buf_truncate(buf, rest);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){0};
    return text;
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
