#include "tools/export/yaml.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    ASCII_DELETE = 0x7f,
};

/* Adds nothing if a member is missing, or is a list with no item number `turn`. Returns whether a
 * list has more. */
static bool fill_line(struct buf *out, const char *line, const json_t *values, size_t turn)
{
    autobuf struct buf filled = {0};
    bool has_more = false;
    for (const char *open; (open = strstr(line, "{{"));) {
        const char *close = strstr(open, "}}");
        autofree char *name = xstrndup(open + 2, (size_t)(close - open - 2));
        const json_t *value = json_object_get(values, name);
        has_more |= turn + 1 < json_array_size(value);
        if (json_is_array(value))
            value = json_array_get(value, turn);
        if (!value)
            return false;
        buf_add(&filled, line, (size_t)(open - line));
        if (json_is_integer(value))
            buf_printf(&filled, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        else
            buf_add_text(&filled, json_string_value(value));
        line = close + 2;
    }
    buf_printf(out, "%s%s\n", buf_text(&filled), line);
    return has_more;
}

void yaml_fill(struct buf *out, const char *template, const json_t *values)
{
    for (const char *end; (end = strchr(template, '\n')); template = end + 1) {
        autofree char *line = xstrndup(template, (size_t)(end - template));
        size_t turn = 0;
        while (fill_line(out, line, values, turn))
            turn++;
    }
}

/* JSON's escapes will not do: YAML has no surrogate pairs. */
void yaml_quote(struct buf *out, const char *text)
{
    buf_add_char(out, '"');
    for (const char *end = strchr(text, '\0'); text < end;) {
        uint32_t point = 0;
        size_t len = text_decode_utf8(text, (size_t)(end - text), &point);
        text += len ? len : 1;
        if (point == '"' || point == '\\')
            buf_printf(out, "\\%c", (char)point);
        else if (point == '\n')
            buf_add_text(out, "\\n");
        else if (point > UINT16_MAX)
            buf_printf(out, "\\U%08x", point);
        else if (point < ' ' || point >= ASCII_DELETE)
            buf_printf(out, "\\u%04x", point);
        else
            buf_add_char(out, (char)point);
    }
    buf_add_char(out, '"');
}

void yaml_json_block(struct buf *out, const char *json, int indent)
{
    buf_printf(out, "|\n%*s", indent, "");
    for (const char *at = json; *at; at++) {
        /* The one byte that JSON leaves bare in ASCII and YAML refuses. */
        if (*at == ASCII_DELETE)
            buf_add_text(out, "\\u007f");
        else if (*at != '\n')
            buf_add_char(out, *at);
        else if (at[1])
            buf_printf(out, "\n%*s", indent, "");
    }
}
