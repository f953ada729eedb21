#include "gateway/secrets/encode.h"

#include <ctype.h>
#include <stdlib.h>

void encode_base64(struct buf *out, struct cursor bytes, enum base64_kind kind)
{
    const char *alphabet = kind == BASE64_URL
                               ? "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
                               : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *room = buf_reserve(out, (bytes.left + 2) / 3 * 4);
    size_t used = 0;
    for (size_t i = 0; i < bytes.left; i += 3) {
        size_t count = bytes.left - i < 3 ? bytes.left - i : 3;
        uint32_t group = 0;
        for (size_t j = 0; j < 3; j++)
            group = group << 8 | (j < count ? bytes.at[i + j] : 0U);
        for (size_t j = 0; j < 4; j++) {
            if (j <= count)
                room[used++] = alphabet[group >> (18 - 6 * j) & 63];
            else if (kind == BASE64_PADDED)
                room[used++] = '=';
        }
    }
    buf_commit(out, used);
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

void encode_json(struct buf *out, struct cursor bytes)
{
    static const char special[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    (void)buf_reserve(out, bytes.left * strlen("\\u0000"));
    for (size_t i = 0; i < bytes.left; i++) {
        const char *found = memchr(special, bytes.at[i], sizeof special - 1);
        if (found)
            buf_printf(out, "\\%c", letters[found - special]);
        else if (bytes.at[i] < ' ')
            buf_printf(out, "\\u%04x", bytes.at[i]);
        else
            buf_add_char(out, (char)bytes.at[i]);
    }
}

void encode_hex(struct buf *out, struct cursor bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *room = buf_reserve(out, bytes.left * 2);
    for (size_t i = 0; i < bytes.left; i++) {
        room[2 * i] = digits[bytes.at[i] >> 4];
        room[2 * i + 1] = digits[bytes.at[i] & 15];
    }
    buf_commit(out, bytes.left * 2);
}
