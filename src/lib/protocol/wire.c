#include "lib/protocol/wire.h"

#include "lib/base/mem.h"

#include <string.h>

void wire_bytes(struct wire *wire, void *value, size_t size)
{
    struct cursor bytes;
    if (wire->out)
        buf_add(wire->out, value, size);
    else if (!wire->failed && cursor_take(&wire->in, size, &bytes))
        memcpy(value, bytes.at, size);
    else
        wire->failed = true;
}

void wire_flag(struct wire *wire, bool *flag)
{
    char byte = (char)*flag;
    wire_value(wire, byte);
    if (!wire->out)
        *flag = byte != 0;
}

void wire_count(struct wire *wire, size_t *count)
{
    wire_value(wire, *count);
    wire->failed |= !wire->out && *count > wire->in.left;
    if (wire->failed)
        *count = 0;
}

void wire_text(struct wire *wire, char **text)
{
    bool present = *text;
    struct cursor bytes;
    wire_flag(wire, &present);
    if (present && wire->out)
        buf_add(wire->out, *text, strlen(*text) + 1);
    else if (present && cursor_until(&wire->in, '\0', &bytes))
        *text = xstrndup((const char *)bytes.at, bytes.left);
    else if (present)
        wire->failed = true;
}

void wire_json(struct wire *wire, json_t **value)
{
    autofree char *text = *value ? json_dumps(*value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    wire->failed |= *value && !text;
    wire_text(wire, &text);
    if (text && !wire->out)
        wire->failed |= !(*value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
}

void wire_list(struct wire *wire, struct strv *list)
{
    size_t count = list->count;
    wire_count(wire, &count);
    for (size_t i = 0; i < count && !wire->failed; i++) {
        char *item = wire->out ? list->items[i] : NULL;
        wire_text(wire, &item);
        wire->failed |= !item;
        if (item && !wire->out)
            strv_add_owned(list, item);
    }
}
