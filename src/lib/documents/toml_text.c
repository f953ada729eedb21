/* TOML, by way of the module in parsers/. */
#include "lib/base/mem.h"
#include "lib/documents/document.h"
#include "lib/documents/parsers/parsers.h"

#include <string.h>

static bool deeper_than(json_t *value, size_t levels)
{
    if (!json_is_object(value) && !json_is_array(value))
        return false;
    bool deeper = levels == 0;
    for (size_t i = 0; !deeper && i < json_array_size(value); i++)
        deeper = deeper_than(json_array_get(value, i), levels - 1);
    for (void *at = json_object_iter(value); !deeper && at; at = json_object_iter_next(value, at))
        deeper = deeper_than(json_object_iter_value(at), levels - 1);
    return deeper;
}

/* toml++ limits the nesting of values but not of dotted keys, through which it recurses. */
static bool has_endless_key(const char *text)
{
    enum {
        MOST_DOTS = 1000
    };
    size_t dots = 0;
    for (char quote = '\0'; *text && dots <= MOST_DOTS; text++) {
        if (*text == '\n' || (!quote && *text == ',')) {
            dots = 0;
            quote = '\0';
        } else if (quote == '"' && *text == '\\' && text[1]) {
            text++;
        } else if (quote ? *text == quote : *text == '"' || *text == '\'') {
            quote = quote ? '\0' : *text;
        } else {
            dots += !quote && *text == '.';
        }
    }
    return dots > MOST_DOTS;
}

/* Marks in strings and comments count too, so no kind of quoting can hide any. */
static bool has_too_many_values(const char *text)
{
    size_t values = 0;
    for (; (text = strpbrk(text, "{[,.=")); text++)
        values++;
    return values > DOCUMENT_MOST_VALUES;
}

int toml_text_check(const char *name, const char *text, struct error *err)
{
    if (has_endless_key(text))
        return fail(err, "%s: nested more than %d levels deep", name, DOCUMENT_MOST_DEPTH);
    if (has_too_many_values(text))
        return fail(err, "%s: a settings file has at most %d values", name, DOCUMENT_MOST_VALUES);
    return 0;
}

int toml_text_parse(const char *name, struct document *document, struct error *err)
{
    if (toml_text_check(name, buf_text(&document->text), err) < 0)
        return -1;
    __typeof__(bawn_toml_to_json) *convert = document_parser("bawn_toml_to_json", err);
    if (!convert)
        return fail_within(err, "%s", name);
    autofree char *problem = NULL;
    autofree char *json = convert(buf_text(&document->text), document->text.len, &problem);
    if (!json)
        return fail(err, "%s:%s", name, problem ? problem : " out of memory");
    json_error_t cause;
    document->root = json_loads(json, 0, &cause);
    if (!document->root && json_error_code(&cause) != json_error_stack_overflow)
        return fail(err, "%s: a key or a string holds a NUL character", name);
    if (!document->root || deeper_than(document->root, DOCUMENT_MOST_DEPTH))
        return fail(err, "%s: nested more than %d levels deep", name, DOCUMENT_MOST_DEPTH);
    return 0;
}

/* JSON's strings, numbers and booleans are TOML's too. */
static void write_plain(const json_t *value, struct buf *out)
{
    autofree char *text = json_dumps(value, JSON_ENCODE_ANY);
    buf_add_text(out, text ? text : "\"\"");
}

static void write_key(const char *name, struct buf *out)
{
    autojson json_t *quoted = json_string(name);
    if (*name &&
        !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")])
        buf_add_text(out, name);
    else
        write_plain(quoted, out);
}

static void write_inline(json_t *value, struct buf *out)
{
    if (!json_is_object(value) && !json_is_array(value)) {
        write_plain(value, out);
        return;
    }
    buf_add_char(out, json_is_array(value) ? '[' : '{');
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_add_text(out, i ? ", " : "");
        write_inline(json_array_get(value, i), out);
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        buf_add_text(out, at == json_object_iter(value) ? "" : ", ");
        write_key(json_object_iter_key(at), out);
        buf_add_text(out, " = ");
        write_inline(json_object_iter_value(at), out);
    }
    buf_add_char(out, json_is_array(value) ? ']' : '}');
}

void toml_text_write(json_t *table, const char *header, struct buf *out)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (table, name, value) {
        if (json_is_object(value))
            continue;
        write_key(name, out);
        buf_add_text(out, " = ");
        write_inline(value, out);
        buf_add_char(out, '\n');
    }
    json_object_foreach (table, name, value) {
        if (!json_is_object(value))
            continue;
        autobuf struct buf inner = {0};
        buf_printf(&inner, "%s%s", header, *header ? "." : "");
        write_key(name, &inner);
        buf_printf(out, "\n[%s]\n", inner.data);
        toml_text_write(value, inner.data, out);
    }
}
