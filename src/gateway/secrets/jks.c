#include "gateway/secrets/jks.h"

#include "gateway/secrets/digest.h"
#include "gateway/secrets/encode.h"
#include "gateway/secrets/pem.h"

#include <arpa/inet.h>
#include <stdio.h>

enum {
    TRUSTED_CERTIFICATE = 2,
};

/* The magic number and version 2. A count of entries follows. */
static const uint8_t magic[] = {0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2};
/* The final checksum covers the password in UTF-16, this phrase, and the store. */
static const char checksum_head[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";

static void add_number(struct buf *out, uint64_t number, size_t width)
{
    while (width-- > 0)
        buf_add_char(out, (char)(number >> 8 * width & 0xff));
}

static void add_counted(struct buf *out, struct cursor bytes, size_t width)
{
    add_number(out, bytes.left, width);
    buf_add_bytes(out, bytes);
}

bool jks_extend(struct buf *file, size_t start, struct cursor pem)
{
    struct cursor store = cursor_over(buf_text(file) + start, file->len - start);
    struct cursor head;
    uint32_t count = 0;
    if (!cursor_take(&store, sizeof magic, &head) ||
        !bytes_equal(head, cursor_over(magic, sizeof magic)) ||
        !cursor_number(&store, sizeof count, &count) || store.left < SHA1_BYTES)
        return false;
    buf_truncate(file, file->len - SHA1_BYTES);
    for (struct cursor base64; pem_next(&pem, &base64);) {
        autobuf struct buf der = {0};
        if (!decode_base64(&der, base64) || der.len == 0)
            continue;
        char alias[32];
        (void)snprintf(alias, sizeof alias, "bawn-%u", count++);
        add_number(file, TRUSTED_CERTIFICATE, 4);
        add_counted(file, bytes_of_text(alias), 2);
        add_number(file, 0, 8); /* when it was added */
        add_counted(file, bytes_of_text("X.509"), 2);
        add_counted(file, bytes_of_buf(&der), 4);
    }
    count = htonl(count);
    memcpy(file->data + start + sizeof magic, &count, sizeof count);
    uint8_t checksum[SHA1_BYTES];
    digest_sha1(cursor_over(checksum_head, sizeof checksum_head - 1),
                cursor_over(file->data + start, file->len - start), checksum);
    buf_add(file, checksum, sizeof checksum);
    return true;
}

void jks_make(struct buf *file, struct cursor pem)
{
    size_t start = file->len;
    static const uint8_t count_and_checksum[sizeof(uint32_t) + SHA1_BYTES] = {0};
    buf_add(file, magic, sizeof magic);
    buf_add(file, count_and_checksum, sizeof count_and_checksum);
    (void)!jks_extend(file, start, pem);
}
