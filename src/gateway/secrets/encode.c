#include "gateway/secrets/encode.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdlib.h>

void encode_base64(struct buf *out, struct cursor bytes, enum base64_kind kind)
{
    size_t padded = (bytes.left + 2) / 3 * 4;
    char *room = buf_reserve(out, padded);
    (void)EVP_EncodeBlock((uint8_t *)room, bytes.at, (int)bytes.left);
    for (char *at = room; kind == BASE64_URL && (at = strpbrk(at, "+/"));)
        *at = *at == '+' ? '-' : '_';
    buf_commit(out, kind == BASE64_URL ? strcspn(room, "=") : padded);
}

static int base64_digit(uint8_t byte)
{
    if (byte >= 'A' && byte <= 'Z')
        return byte - 'A';
    if (byte >= 'a' && byte <= 'z')
        return byte - 'a' + 26;
    if (byte >= '0' && byte <= '9')
        return byte - '0' + 52;
    if (byte == '+' || byte == '-')
        return 62;
    return byte == '/' || byte == '_' ? 63 : -1;
}

bool decode_base64(struct buf *out, struct cursor text)
{
    uint8_t *room = (uint8_t *)buf_reserve(out, text.left);
    size_t used = 0;
    uint32_t pending = 0;
    unsigned bits = 0;
    bool padded = false;
    bool valid = true;
    for (size_t i = 0; i < text.left && valid; i++) {
        int digit = base64_digit(text.at[i]);
        if (digit < 0 || padded) {
            padded |= text.at[i] == '=';
            valid = text.at[i] == '=' || text.at[i] == '\n' || text.at[i] == '\r';
            continue;
        }
        pending = (pending & 0xff) << 6 | (uint32_t)digit;
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            room[used++] = (uint8_t)(pending >> bits);
        }
    }
    buf_commit(out, used);
    return valid && bits < 6;
}

bool is_unreserved(uint8_t byte)
{
    return isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

void encode_percent(struct buf *out, struct cursor bytes, const char *keep)
{
    (void)buf_reserve(out, bytes.left * strlen("%00"));
    for (size_t i = 0; i < bytes.left; i++) {
        uint8_t byte = bytes.at[i];
        if (is_unreserved(byte) || (byte && strchr(keep, byte)))
            buf_add_char(out, (char)byte);
        else
            buf_printf(out, "%%%02X", byte);
    }
}

void decode_percent(struct buf *out, struct cursor text, char plus)
{
    (void)buf_reserve(out, text.left);
    for (size_t i = 0; i < text.left; i++) {
        if (text.at[i] == '%' && text.left - i > 2 && isxdigit(text.at[i + 1]) &&
            isxdigit(text.at[i + 2])) {
            char digits[] = {(char)text.at[i + 1], (char)text.at[i + 2], '\0'};
            buf_add_char(out, (char)strtoul(digits, NULL, 16));
            i += 2;
        } else {
            buf_add_char(out, (char)(text.at[i] == '+' ? plus : text.at[i]));
        }
    }
}
