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

void fit_to_length(struct buf *out, struct cursor text, size_t length)
{
    buf_add(out, text.at, text.left < length ? text.left : length);
    for (size_t i = text.left; i < length; i++)
        buf_add_char(out, 'x');
}

static void add(struct values *values, enum spelling spelling, struct cursor from, struct cursor to)
{
    __typeof__(&values->lists[0]) list = &values->lists[spelling];
    for (size_t i = 0; i < list->count; i++)
        if (bytes_equal(secret_reveal(list->items[i].from), from))
            return;
    list->items = array_grow(list->items, list->count, sizeof *list->items);
    list->items[list->count++] = (struct spelled){secret_new(from), secret_new(to)};
}

static void add_scrubbed(struct values *values, struct cursor form, struct cursor stand_in)
{
    autobuf struct buf fitted = {0};
    fit_to_length(&fitted, stand_in, form.left);
    add(values, SCRUB, form, bytes_of_buf(&fitted));
}

/* The stand-in is escaped in the same places, so that the result decodes to the stand-in. */
static void add_percent(struct values *values, struct cursor real, struct cursor stand_in,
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
    add(values, SCRUB, bytes_of_buf(&from), bytes_of_buf(&to));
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

static void add_base64(struct values *values, struct cursor real, struct cursor stand_in,
                       enum base64_kind kind)
{
    for (size_t before = 0; before < 3; before++) {
        autowipe struct buf from = {0};
        autobuf struct buf to = {0};
        add(values, SCRUB, base64_core(&from, real, before, kind),
            base64_core(&to, stand_in, before, kind));
    }
}

/* PHP, among others, writes "/" as "\/" in JSON. */
static void add_json(struct values *values, struct cursor json, struct cursor stand_in)
{
    autowipe struct buf slashed = {0};
    (void)buf_reserve(&slashed, json.left * 2);
    for (size_t i = 0; i < json.left; i++) {
        if (json.at[i] == '/')
            buf_add_char(&slashed, '\\');
        buf_add_char(&slashed, (char)json.at[i]);
    }
    add_scrubbed(values, json, stand_in);
    add_scrubbed(values, bytes_of_buf(&slashed), stand_in);
}

static void add_pair(struct values *values, const struct pair *pair)
{
    struct cursor real = secret_reveal(pair->real);
    struct cursor stand_in = bytes_of_text(pair->stand_in);
    autowipe struct buf percent = {0};
    autowipe struct buf json = {0};
    encode_percent(&percent, real, "");
    encode_json(&json, real);
    add(values, INJECT_PLAIN, stand_in, real);
    add(values, INJECT_PERCENT, stand_in, bytes_of_buf(&percent));
    add(values, INJECT_JSON, stand_in, bytes_of_buf(&json));
    if (real.left < SHORTEST_DISTINCT)
        return;
    autobuf struct buf fitted = {0};
    fit_to_length(&fitted, stand_in, real.left);
    stand_in = bytes_of_buf(&fitted);
    add(values, SCRUB, real, stand_in);
    for (size_t i = 0; i < ARRAY_LEN(percent_styles); i++)
        add_percent(values, real, stand_in, &percent_styles[i]);
    add_json(values, bytes_of_buf(&json), stand_in);
    add_base64(values, real, stand_in, BASE64_PADDED);
    add_base64(values, real, stand_in, BASE64_URL);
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

struct values *values_hold(struct values *values)
{
    values->holders++;
    return values;
}

void values_release(struct values *values)
{
    if (!values || --values->holders > 0)
        return;
    for (size_t spelling = 0; spelling < SPELLING_END; spelling++) {
        for (size_t i = 0; i < values->lists[spelling].count; i++) {
            secret_free(&values->lists[spelling].items[i].from);
            secret_free(&values->lists[spelling].items[i].to);
        }
        free(values->lists[spelling].items);
    }
    pairs_free(&values->pairs);
    free(values);
}

void values_add_to(const struct values *values, enum spelling spelling, struct swapper *swapper)
{
    for (size_t i = 0; i < values->lists[spelling].count; i++) {
        const struct spelled *item = &values->lists[spelling].items[i];
        swapper_add(swapper, secret_reveal(item->from), secret_reveal(item->to));
    }
}
