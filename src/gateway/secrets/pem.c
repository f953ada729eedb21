#include "gateway/secrets/pem.h"

static const char begin[] = "-----BEGIN CERTIFICATE-----";
static const char end[] = "-----END CERTIFICATE-----";

bool pem_next(struct cursor *text, struct cursor *base64)
{
    for (const uint8_t *found; (found = bytes_find(*text, bytes_of_text(begin)));) {
        struct cursor marker;
        if (!cursor_take(text, (size_t)(found - text->at) + strlen(begin), NULL))
            break;
        /* The very next marker must close it, or a key could ride along. */
        const uint8_t *dash = memchr(text->at, '-', text->left);
        if (!dash || !cursor_take(text, (size_t)(dash - text->at), base64))
            break;
        struct cursor after = *text;
        if (cursor_take(&after, strlen(end), &marker) && bytes_equal(marker, bytes_of_text(end))) {
            *text = after;
            return true;
        }
    }
    return false;
}

size_t pem_copy(struct buf *out, struct cursor text)
{
    size_t count = 0;
    (void)buf_reserve(out, text.left);
    for (struct cursor base64; pem_next(&text, &base64); count++) {
        buf_add_text(out, begin);
        buf_add_bytes(out, base64);
        buf_add_text(out, end);
        buf_add_char(out, '\n');
    }
    return count;
}
