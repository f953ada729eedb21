#include "host/settings/formats/fields.h"

#include "lib/base/choice.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/units.h"

#include <ctype.h>

int fail_type(const struct source *source, const char *place, const char *wanted,
              const json_t *value, struct error *err)
{
    static const char *const found[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",    [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a fraction", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null",
    };
    return fail_at(source, place, err, "expected %s, not %s", wanted, found[json_typeof(value)]);
}

static int read_member(const struct source *source, const char *place, const struct field *members,
                       const char *name, json_t *value, json_t *out, struct error *err)
{
    autofree char *inner = place_member(place, name);
    const struct field *member = members;
    while (member->name && !streq(member->name, name))
        member++;
    if (!member->name) {
        autostrv struct strv known = {0};
        for (member = members; member->name; member++)
            strv_add(&known, member->name);
        return source_unknown(source, inner, name, &known, err);
    }
    json_t *canonical = NULL;
    if (json_is_null(value))
        return 0;
    if (field_read(source, inner, member, value, &canonical, err) < 0)
        return -1;
    json_object_set_new(out, name, canonical);
    return 0;
}

int fields_read(const struct source *source, const char *place, const struct field *members,
                json_t *value, json_t **out, struct error *err)
{
    if (!json_is_object(value))
        return fail_type(source, place, "an object", value, err);
    autojson json_t *object = json_object();
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        if (!is_comment_key(name) &&
            read_member(source, place, members, name, member, object, err) < 0)
            return -1;
    }
    for (; members->name; members++) {
        if (members->required && !json_object_get(object, members->name))
            return fail_at(source, place, err, "\"%s\" is missing", members->name);
    }
    if (out)
        *out = steal(object);
    return 0;
}

static bool is_identifier(const char *name)
{
    const char *at = name;
    while (*at == '_' || isalnum((unsigned char)*at))
        at++;
    return *at == '\0' && at > name && !isdigit((unsigned char)*name);
}

/* Errors lack their place. */
static int read_string(const struct field *field, const char *text, json_t **out, struct error *err)
{
    autofree char *canonical = NULL;
    if (field->type == FIELD_DURATION) {
        uint64_t ms = 0;
        if (parse_duration(text, &ms, err) < 0)
            return -1;
        if ((int64_t)ms < field->least)
            return fail(err, "expected at least %jd ms", (intmax_t)field->least);
        *out = json_integer((json_int_t)ms);
        return 0;
    }
    if (field->type == FIELD_HOST) {
        struct host_pattern pattern;
        if (host_pattern_parse(text, &pattern, err) < 0)
            return -1;
        canonical = host_pattern_format(&pattern);
    }
    if (field->type == FIELD_NAME && !is_identifier(text))
        return fail(err, "the name of a variable has only letters, digits and _");
    if (field->choices && check_choice(text, field->choices, err) < 0)
        return -1;
    *out = json_string_nocheck(canonical ? canonical : text);
    return 0;
}

static int read_one(const struct source *source, const char *place, const struct field *field,
                    json_t *value, json_t **out, struct error *err)
{
    static const struct field words = {.type = FIELD_TEXT, .list = true, .non_empty = true};
    json_int_t number = json_integer_value(value);
    if (field->type == FIELD_OBJECT)
        return fields_read(source, place, field->members, value, out, err);
    if (field->type == FIELD_COMMAND && json_is_array(value))
        return field_read(source, place, &words, value, out, err);
    if (field->type == FIELD_BOOL && !json_is_boolean(value))
        return fail_type(source, place, "true or false", value, err);
    if (field->type == FIELD_INTEGER &&
        (!json_is_integer(value) || number < field->least || number > field->most))
        return fail_at(source, place, err, "expected a whole number from %jd to %jd",
                       (intmax_t)field->least, (intmax_t)field->most);
    if (field->type == FIELD_ANY || field->type == FIELD_BOOL || field->type == FIELD_INTEGER) {
        *out = json_incref(value);
        return 0;
    }
    autofree char *seconds = field->type == FIELD_DURATION && json_is_integer(value)
                                 ? xasprintf("%jd", (intmax_t)number)
                                 : NULL;
    const char *text = seconds ? seconds : json_string_value(value);
    if (!text)
        return fail_type(source, place, "a string", value, err);
    if (field->type != FIELD_FILE)
        return read_string(field, text, out, err) < 0 ? fail_located(source, place, err) : 0;
    autofree char *path = source_path(source, place, text, err);
    if (!path)
        return -1;
    *out = json_string(path);
    return *out ? 0 : fail_at(source, place, err, "the whole path must be UTF-8");
}

static int check_map(const struct source *source, const char *place, const struct field *field,
                     json_t *value, struct error *err)
{
    if (!json_is_object(value))
        return fail_type(source, place, "a table", value, err);
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member) {
        autofree char *inner = place_member(place, name);
        autojson json_t *checked = NULL;
        if (read_one(source, inner, field, member, &checked, err) < 0)
            return -1;
    }
    return 0;
}

int field_read(const struct source *source, const char *place, const struct field *field,
               json_t *value, json_t **out, struct error *err)
{
    if (field->map) {
        if (check_map(source, place, field, value, err) < 0)
            return -1;
        if (out)
            *out = json_incref(value);
        return 0;
    }
    autojson json_t *result = field->list ? json_array() : NULL;
    if (!field->list && read_one(source, place, field, value, &result, err) < 0)
        return -1;
    for (size_t i = 0; field->list && i < entry_count(value); i++) {
        autofree char *inner = place_entry(place, i);
        json_t *entry = NULL;
        if (read_one(source, inner, field, entry_at(value, i), &entry, err) < 0)
            return -1;
        json_array_append_new(result, entry);
    }
    if (field->non_empty && json_array_size(result) == 0)
        return fail_at(source, place, err, "this list cannot be empty");
    if (out)
        *out = steal(result);
    return 0;
}
