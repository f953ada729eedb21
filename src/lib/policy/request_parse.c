/* Reads one request rule of the settings. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/request.h"
#include "lib/policy/request_entry.h"
#include "lib/policy/request_path.h"

#include <ctype.h>

enum {
    MOST_ENTRY_BYTES = 1024,
    MOST_REASON_BYTES = 500,
};

static int check_host(const char *entry, enum entry_sense sense, struct error *err)
{
    autofree char *named = xstrndup(entry, strcspn(entry, "/"));
    uint64_t port = 0;
    if (sense == ENTRY_RESTRICTS && strchr(named, '*'))
        return request_entry_split_starred(named, &port)
                   ? 0
                   : fail(err, "it does not start with a host");
    struct host_pattern pattern;
    if (host_pattern_parse(named, &pattern, err) < 0)
        return -1;
    return pattern.kind == PATTERN_ANY ? fail(err, "\"*\" would allow every host") : 0;
}

static int check_entry(const json_t *value, enum entry_sense sense, struct error *err)
{
    const char *entry = json_string_value(value);
    if (!entry)
        return fail(err, "a path is a string such as \"example.com/docs\"");
    if (json_string_length(value) > MOST_ENTRY_BYTES)
        return fail(err, "a path is longer than %d bytes", MOST_ENTRY_BYTES);
    const char *path = strchrnul(entry, '/');
    if (path > entry && path[-1] == ':' && path[0] && path[1] == '/') {
        error_set(err, 0, "\"%s\" has a scheme", entry);
        return fail_with_fix(err, "write \"%s\"", path + 2);
    }
    if (check_host(entry, sense, err) < 0)
        return fail_within(err, "\"%s\"", entry);
    /* "?" is a wildcard, so a query would leave a deny that never matches. */
    const char *mark = strchr(path, '?');
    if (strchr(path, '#') || (mark && strchr(mark, '=')))
        return fail(err, "\"%s\" has a query or a fragment, and rules match only the path", entry);
    autobuf struct buf decoded = {0};
    if (!request_path_decode(path, strlen(path), &decoded))
        return fail(err, "\"%s\" has a dot segment, a backslash or a bad escape", entry);
    return 0;
}

/* Sets "path" in `out` to a list, from one entry or several. */
static int read_paths(const json_t *value, enum entry_sense sense, json_t *out, struct error *err)
{
    json_t *list = json_is_array(value) ? json_deep_copy(value) : json_array();
    json_object_set_new(out, "path", list);
    if (!json_is_array(value))
        json_array_append_new(list, json_deep_copy(value));
    if (json_array_size(list) == 0)
        return fail(err, "\"path\" is missing or empty");
    for_each_json (entry, list)
        if (check_entry(entry, sense, err) < 0)
            return -1;
    return 0;
}

static int check_keys(const json_t *object, const char *const *known, size_t count,
                      struct error *err)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)object, name, value) {
        bool is_known = name[0] == '_';
        for (size_t i = 0; i < count; i++)
            is_known = is_known || streq(name, known[i]);
        if (is_known)
            continue;
        error_set(err, 0, "unknown key \"%s\" in this kind of rule", name);
        const char *meant = text_suggest(name, known, count);
        return meant ? fail_with_fix(err, "did you mean \"%s\"?", meant) : -1;
    }
    return 0;
}

static int copy_text(const json_t *from, const char *name, json_t *out, struct error *err)
{
    json_t *value = json_object_get(from, name);
    if (!value)
        return 0;
    if (json_string_length(value) == 0 || json_string_length(value) > MOST_REASON_BYTES)
        return fail(err, "\"%s\" is a string of 1 to %d bytes", name, MOST_REASON_BYTES);
    for (const char *at = json_string_value(value); *at; at++)
        if (iscntrl((unsigned char)*at))
            return fail(err, "\"%s\" has a control character", name);
    return json_object_set(out, name, value);
}

/* A rule that grants and an exception know only the first two of these. */
static const char *const rule_keys[] = {"path", "when", "unless", "reason", "yesLasts"};
enum {
    GRANT_KEYS = 2,
};

static int read_exception(const json_t *value, json_t *out, struct error *err)
{
    if (!json_is_object(value))
        return read_paths(value, ENTRY_GRANTS, out, err);
    if (check_keys(value, rule_keys, GRANT_KEYS, err) < 0 || copy_text(value, "when", out, err) < 0)
        return -1;
    const json_t *paths = json_object_get(value, "path");
    return paths || !json_object_get(out, "when") ? read_paths(paths, ENTRY_GRANTS, out, err) : 0;
}

static int read_exceptions(const json_t *value, json_t *out, struct error *err)
{
    if (!json_is_array(value))
        return fail(err, "\"unless\" is a list");
    json_t *list = json_list(out, "unless");
    for_each_json (given, value) {
        json_t *exception = json_object();
        json_array_append_new(list, exception);
        if (read_exception(given, exception, err) < 0)
            return fail_within(err, "unless");
    }
    return 0;
}

static int read_object(const json_t *entry, enum entry_sense sense, json_t *out, struct error *err)
{
    size_t known = sense == ENTRY_GRANTS ? GRANT_KEYS : ARRAY_LEN(rule_keys);
    if (check_keys(entry, rule_keys, known, err) < 0 ||
        read_paths(json_object_get(entry, "path"), sense, out, err) < 0 ||
        copy_text(entry, "when", out, err) < 0 || copy_text(entry, "reason", out, err) < 0 ||
        copy_text(entry, "yesLasts", out, err) < 0)
        return -1;
    const char *lasts = json_text(out, "yesLasts");
    if (lasts && !streq_any(lasts, "request", "session"))
        return fail(err, "\"yesLasts\" is \"request\" or \"session\"");
    const json_t *unless = json_object_get(entry, "unless");
    return unless ? read_exceptions(unless, out, err) : 0;
}

int request_rule_parse(enum key key, const json_t *entry, char **text, json_t **detail,
                       struct error *err)
{
    bool grants = key == KEY_REQUEST_ALLOW_READ || key == KEY_REQUEST_ALLOW_WRITE;
    enum entry_sense sense = grants ? ENTRY_GRANTS : ENTRY_RESTRICTS;
    autojson json_t *out = json_object();
    if (json_is_object(entry) ? read_object(entry, sense, out, err) < 0
                              : read_paths(entry, sense, out, err) < 0)
        return -1;

    autobuf struct buf joined = {0};
    for_each_json (path, json_object_get(out, "path"))
        buf_printf(&joined, "%s%s", joined.len ? ", " : "", json_string_value(path));
    *text = buf_take(&joined);
    *detail = steal(out);
    return 0;
}
