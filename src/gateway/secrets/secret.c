#include "gateway/secrets/secret.h"

#include "lib/base/mem.h"

struct secret {
    size_t len;
    uint8_t bytes[];
};

struct secret *secret_new(struct cursor bytes)
{
    struct secret *secret = xmalloc(sizeof *secret + bytes.left);
    secret->len = bytes.left;
    if (bytes.left > 0)
        memcpy(secret->bytes, bytes.at, bytes.left);
    return secret;
}

struct secret *secret_take(struct buf *buf)
{
    struct secret *secret = secret_new(bytes_of_buf(buf));
    buf_wipe(buf);
    return secret;
}

struct cursor secret_reveal(const struct secret *secret)
{
    return cursor_over(secret->bytes, secret->len);
}

void secret_free(struct secret **secret)
{
    if (*secret)
        explicit_bzero((*secret)->bytes, (*secret)->len);
    free(steal(*secret));
}

void buf_wipe(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->cap);
    buf_free(buf);
}
