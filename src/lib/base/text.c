#include "lib/base/text.h"

#include "lib/base/hash.h"
#include "lib/base/strv.h"

#include <ctype.h>

enum {
    LONGEST_COMPARED = 64,
};

bool ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    size_t suffix_len = strlen(suffix);
    return len >= suffix_len && streq(text + len - suffix_len, suffix);
}

const char *text_match(const char *text, bool (*test)(const char *, const char *),
                       const char *const *list)
{
    while (*list && !test(text, *list))
        list++;
    return *list;
}

void text_join(struct buf *out, const struct strv *list, const char *between)
{
    for (size_t i = 0; i < list->count; i++)
        buf_printf(out, "%s%s", i ? between : "", list->items[i]);
}

bool set_add(json_t *set, const char *text)
{
    return !set_has(set, text) && json_object_set_new_nocheck(set, text, json_true()) == 0;
}

bool parse_uint(const char *text, uint64_t max, uint64_t *value)
{
    uint64_t total = 0;
    if (*text == '\0')
        return false;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, (uint64_t)(*text - '0'), &total) || total > max)
            return false;
    }
    *value = total;
    return true;
}

bool is_release_number(const char *text)
{
    autostrv struct strv numbers = {0};
    strv_split(&numbers, text, ".");
    return numbers.count == 3 && text[strspn(text, "0123456789.")] == '\0';
}

size_t text_decode_utf8(const char *text, size_t left, uint32_t *point)
{
    const unsigned char *bytes = (const unsigned char *)text;
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || len > left)
        return 0;
    *point &= 0x7fU >> len;
    for (size_t i = 1; i < len; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < smallest[len] || *point > 0x10ffff || surrogate ? 0 : len;
}

static bool drives_display(uint32_t point)
{
    return point < 0x20 || (point >= 0x7f && point <= 0x9f) || point == 0x200e || point == 0x200f ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

static void escape(struct buf *out, const char *text, size_t len, bool controls)
{
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t at = 0; at < len;) {
        uint32_t point = 0;
        size_t step = text_decode_utf8(text + at, len - at, &point);
        if (step == 0 || (controls && drives_display(point))) {
            buf_printf(out, "\\x%02x", bytes[at++]);
        } else {
            buf_add(out, bytes + at, step);
            at += step;
        }
    }
}

void text_escape(struct buf *out, const char *text, size_t len)
{
    escape(out, text, len, true);
}

void text_add_notice(struct buf *out, const char *text)
{
    buf_add_text(out, "bawn: ");
    text_escape(out, text, strlen(text));
    buf_add_char(out, '\n');
}

json_t *json_from_text(const char *text)
{
    autobuf struct buf valid = {0};
    escape(&valid, text, strlen(text), false);
    return json_string_nocheck(buf_text(&valid));
}

void text_shell_quote(struct buf *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=%@:,./";
    size_t len = strlen(text);
    if (len > 0 && strspn(text, plain) == len) {
        buf_add_text(out, text);
        return;
    }
    autobuf struct buf shown = {0};
    text_escape(&shown, text, len);
    /* Only $'...' can spell a control character without containing one. */
    bool dollar = shown.len != len;
    buf_add_text(out, dollar ? "$'" : "'");
    while (*text) {
        size_t run = strcspn(text, dollar ? "'\\" : "'");
        text_escape(out, text, run);
        text += run;
        if (*text && dollar)
            buf_printf(out, "\\%c", *text++);
        else if (*text)
            buf_printf(out, "'\\%c'", *text++);
    }
    buf_add_char(out, '\'');
}

uint64_t text_digest(uint64_t digest, const char *text)
{
    /* With the final NUL, so that "a", "b" differs from "ab". */
    return hash_bytes(digest ^ HASH_START, text, strlen(text) + 1);
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

static bool same_letter(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

size_t text_distance(const char *left, const char *right)
{
    size_t rows = strlen(left);
    size_t columns = strlen(right);
    if (rows > LONGEST_COMPARED || columns > LONGEST_COMPARED)
        return streq(left, right) ? 0 : rows + columns;
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = cost[i - 1][j - 1] + (size_t)!same_letter(left[i - 1], right[j - 1]);
                best = smaller(best, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && same_letter(left[i - 1], right[j - 2]) &&
                same_letter(left[i - 2], right[j - 1]))
                best = smaller(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[rows][columns];
}

const char *text_suggest(const char *typed, const char *const *candidates, size_t count)
{
    const char *nearest = NULL;
    size_t limit = smaller(3, 1 + strlen(typed) / 5) + 1;
    for (size_t i = 0; i < count; i++) {
        size_t distance = text_distance(typed, candidates[i]);
        if (distance < limit) {
            limit = distance;
            nearest = candidates[i];
        }
    }
    return nearest;
}

json_t *json_list(json_t *object, const char *name)
{
    if (!json_object_get(object, name))
        (void)json_object_set_new_nocheck(object, name, json_array());
    return json_object_get(object, name);
}
