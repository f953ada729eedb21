#include "gateway/secrets/values.h"

#include "gateway/secrets/encode.h"
#include "lib/base/mem.h"

/* Encoders disagree on which bytes to escape and on the case of the digits. */
static const struct percent_style {
    const char *keep;
    bool lower;
    bool plus;
} percent_styles[] = {
    {"", false, false},  {"", true, false},       {"", false, true},
    {"/", false, false}, {"!'()*", false, false}, {"*", false, true},
};

/* They also disagree on what to escape in JSON besides what they must. */
static const struct json_style {
    const char *by_number;
    bool upper;
    bool slash;
} json_styles[] = {
    {"", false, false},        {"", false, true}, /* PHP */
    {"<>&", false, false},                        /* Go */
    {"<>&='", false, false},                      /* Gson */
    {"<>&'+`\"", true, false},                    /* .NET */
};

/* Appends `text`, cut or padded to `length`. */
static void fit_to_length(struct buf *out, struct cursor text, size_t length)
{
    buf_add(out, text.at, text.left < length ? text.left : length);
    for (size_t i = text.left; i < length; i++)
        buf_add_char(out, 'x');
}

void scrubber_add(struct swapper *scrubber, struct cursor form, struct cursor stand_in)
{
    autobuf struct buf fitted = {0};
    fit_to_length(&fitted, stand_in, form.left);
    swapper_add_copy(scrubber, form, bytes_of_buf(&fitted));
}

/* The stand-in is escaped in the same places, so that the result decodes to the stand-in. */
static void add_percent(struct swapper *scrubber, struct cursor real, struct cursor stand_in,
                        const struct percent_style *style)
{
    autowipe struct buf from = {0};
    autobuf struct buf to = {0};
    (void)buf_reserve(&from, real.left * strlen("%00"));
    for (size_t i = 0; i < real.left; i++) {
        uint8_t byte = real.at[i];
        bool space = style->plus && byte == ' ';
        if (space || is_unreserved(byte) || strchr(style->keep, byte)) {
            buf_add_char(&from, (char)(space ? '+' : byte));
            buf_add_char(&to, (char)stand_in.at[i]);
        } else {
            buf_printf(&from, style->lower ? "%%%02x" : "%%%02X", byte);
            buf_printf(&to, "%%%02X", stand_in.at[i]);
        }
    }
    swapper_add_copy(scrubber, bytes_of_buf(&from), bytes_of_buf(&to));
}

/* The base64 digits that depend on `bytes` alone, when `before` other bytes precede them. */
static struct cursor base64_core(struct buf *room, struct cursor bytes, size_t before,
                                 enum base64_kind kind)
{
    autowipe struct buf shifted = {0};
    (void)buf_reserve(&shifted, before + bytes.left);
    buf_add(&shifted, "::", before);
    buf_add_bytes(&shifted, bytes);
    encode_base64(room, bytes_of_buf(&shifted), kind);
    size_t first = (before * 8 + 5) / 6;
    return cursor_over(room->data + first, shifted.len * 8 / 6 - first);
}

static void add_base64(struct swapper *scrubber, struct cursor real, struct cursor stand_in,
                       enum base64_kind kind)
{
    for (size_t before = 0; before < 3; before++) {
        autowipe struct buf from = {0};
        autobuf struct buf to = {0};
        swapper_add_copy(scrubber, base64_core(&from, real, before, kind),
                         base64_core(&to, stand_in, before, kind));
    }
}

/* The inside of a JSON string. */
static void encode_json(struct buf *out, struct cursor bytes, const struct json_style *style)
{
    static const char special[] = "\"\\\n\r\t/";
    static const char letters[] = "\"\\nrt/";
    (void)buf_reserve(out, bytes.left * strlen("\\u0000"));
    for (size_t i = 0; i < bytes.left; i++) {
        const char *found = memchr(special, bytes.at[i], sizeof special - 1);
        if ((bytes.at[i] < ' ' && !found) || strchr(style->by_number, bytes.at[i]))
            buf_printf(out, style->upper ? "\\u%04X" : "\\u%04x", bytes.at[i]);
        else if (found && (*found != '/' || style->slash))
            buf_printf(out, "\\%c", letters[found - special]);
        else
            buf_add_char(out, (char)bytes.at[i]);
    }
}

static void add_pair(struct values *values, const struct pair *pair)
{
    struct cursor real = secret_reveal(pair->real);
    struct cursor stand_in = bytes_of_text(pair->stand_in);
    autowipe struct buf percent = {0};
    autowipe struct buf json = {0};
    encode_percent(&percent, real, "");
    encode_json(&json, real, &json_styles[0]);
    swapper_add_copy(&values->swaps[INJECT_PLAIN], stand_in, real);
    swapper_add_copy(&values->swaps[INJECT_PERCENT], stand_in, bytes_of_buf(&percent));
    swapper_add_copy(&values->swaps[INJECT_JSON], stand_in, bytes_of_buf(&json));
    if (real.left < SHORTEST_DISTINCT)
        return;
    struct swapper *scrubber = &values->swaps[SCRUB];
    autobuf struct buf fitted = {0};
    fit_to_length(&fitted, stand_in, real.left);
    stand_in = bytes_of_buf(&fitted);
    swapper_add_copy(scrubber, real, stand_in);
    for_each_in (style, percent_styles)
        add_percent(scrubber, real, stand_in, style);
    for_each_in (style, json_styles) {
        autowipe struct buf escaped = {0};
        encode_json(&escaped, real, style);
        scrubber_add(scrubber, bytes_of_buf(&escaped), stand_in);
    }
    add_base64(scrubber, real, stand_in, BASE64_PADDED);
    add_base64(scrubber, real, stand_in, BASE64_URL);
}

struct values *values_new(struct pairs *pairs)
{
    struct values *values = xcalloc(1, sizeof *values);
    values->holders = 1;
    values->pairs = *pairs;
    *pairs = (struct pairs){0};
    for (size_t i = 0; i < values->pairs.count; i++)
        add_pair(values, &values->pairs.items[i]);
    return values;
}

void values_release(struct values *values)
{
    if (!values || --values->holders > 0)
        return;
    for_each_in (swapper, values->swaps)
        swapper_free(swapper);
    pairs_free(&values->pairs);
    free(values);
}
