#include "lib/protocol/codec.h"

#include "lib/base/mem.h"

#include <string.h>

void codec_bytes(struct codec *codec, void *value, size_t size)
{
    struct cursor bytes;
    if (codec->out)
        buf_add(codec->out, value, size);
    else if (!codec->failed && cursor_take(&codec->in, size, &bytes))
        memcpy(value, bytes.at, size);
    else
        codec->failed = true;
}

void codec_flag(struct codec *codec, bool *flag)
{
    char byte = (char)*flag;
    codec_value(codec, byte);
    if (!codec->out)
        *flag = byte != 0;
}

void codec_count(struct codec *codec, size_t *count)
{
    codec_value(codec, *count);
    codec->failed |= !codec->out && *count > codec->in.left;
    if (codec->failed)
        *count = 0;
}

void codec_text(struct codec *codec, char **text)
{
    bool present = *text;
    struct cursor bytes;
    codec_flag(codec, &present);
    if (present && codec->out)
        buf_add(codec->out, *text, strlen(*text) + 1);
    else if (present && cursor_until(&codec->in, '\0', &bytes))
        *text = xstrndup((const char *)bytes.at, bytes.left);
    else if (present)
        codec->failed = true;
}

void codec_json(struct codec *codec, json_t **value)
{
    autofree char *text = *value ? json_dumps(*value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    codec->failed |= *value && !text;
    codec_text(codec, &text);
    if (text && !codec->out)
        codec->failed |= !(*value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL));
}

void codec_list(struct codec *codec, struct strv *list)
{
    size_t count = list->count;
    codec_count(codec, &count);
    for (size_t i = 0; i < count && !codec->failed; i++) {
        char *item = codec->out ? list->items[i] : NULL;
        codec_text(codec, &item);
        codec->failed |= !item;
        if (item && !codec->out)
            strv_add_owned(list, item);
    }
}
