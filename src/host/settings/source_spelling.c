/* A deny that names nothing looks like one that holds. So the slips of typing and pasting that lead
 * to one are refused. */
#include "host/settings/source.h"
#include "lib/base/text.h"

static bool is_invisible(uint32_t point)
{
    return point < ' ' || (point >= 0x7f && point <= 0xa0) || point == 0xad ||
           (point >= 0x2000 && point <= 0x200f) || (point >= 0x2028 && point <= 0x202f) ||
           point == 0x2060 || point == 0xfeff;
}

static const char *find_slip(const char *text)
{
    size_t len = strlen(text);
    uint32_t point = 0;
    for (size_t at = 0, step = 0; at < len; at += step ? step : 1) {
        step = text_decode_utf8(text + at, len - at, &point);
        if (step > 0 && is_invisible(point))
            return "a character that cannot be seen";
        if (step > 0 && at == 0 && (point == '"' || point == '\'' || (point | 7) == 0x201f))
            return "quotation marks";
    }
    if (*text == ' ' || ends_with(text, " ") || strstr(text, "/ ") || strstr(text, " /"))
        return "a space at the edge of a name";
    /* Before a wildcard, a backslash quotes it. */
    for (const char *at = text; (at = strchr(at, '\\')); at += 2) {
        if (!at[1] || !strchr("*?[]{}\\", at[1]))
            return "a backslash, which does not separate names here";
    }
    return NULL;
}

int source_check_spelling(const struct source *source, const char *place, const char *text,
                          struct error *err)
{
    const char *slip = find_slip(text);
    if (!slip)
        return 0;
    error_set(err, 0, "\"%.300s\" has %s, and so would deny nothing", text, slip);
    error_set_fix(err, "correct it; if that character is meant, write ? in its place");
    return fail_located(source, place, err);
}
