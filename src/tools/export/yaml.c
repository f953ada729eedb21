#include "tools/export/yaml.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    ASCII_DELETE = 0x7f,
};

/* Adds the line with item number `turn` of each list, and nothing if a list lacks that. Returns
 * whether it added an item. */
static bool fill_line(struct buf *out, const char *line, const json_t *values, size_t turn)
{
    autobuf struct buf filled = {0};
    const char *item = NULL;
    for (const char *open; (open = strstr(line, "{{"));) {
        const char *close = strstr(open, "}}");
        autofree char *name = xstrndup(open + 2, (size_t)(close - open - 2));
        item = json_string_value(json_array_get(json_object_get(values, name), turn));
        if (!item)
            return false;
        buf_printf(&filled, "%.*s%s", (int)(open - line), line, item);
        line = close + 2;
    }
    buf_printf(out, "%s%s\n", buf_text(&filled), line);
    return item != NULL;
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
char *yaml_quote(const char *text)
{
    struct buf out = {0};
    buf_add_char(&out, '"');
    for (const char *end = strchr(text, '\0'); text < end;) {
        uint32_t point = 0;
        size_t len = text_decode_utf8(text, (size_t)(end - text), &point);
        text += len ? len : 1;
        if (point == '"' || point == '\\')
            buf_printf(&out, "\\%c", (char)point);
        else if (point == '\n')
            buf_add_text(&out, "\\n");
        else if (point > UINT16_MAX)
            buf_printf(&out, "\\U%08x", point);
        else if (point < ' ' || point >= ASCII_DELETE)
            buf_printf(&out, "\\u%04x", point);
        else
            buf_add_char(&out, (char)point);
    }
    buf_add_char(&out, '"');
    return buf_take(&out);
}

char *yaml_json_block(const char *json, int indent)
{
    struct buf out = {0};
    buf_printf(&out, "|\n%*s", indent, "");
    for (const char *at = json; *at; at++) {
        /* The one byte that JSON leaves bare in ASCII and YAML refuses. */
        if (*at == ASCII_DELETE)
            buf_add_text(&out, "\\u007f");
        else if (*at != '\n')
            buf_add_char(&out, *at);
        else if (at[1])
            buf_printf(&out, "\n%*s", indent, "");
    }
    return buf_take(&out);
}
