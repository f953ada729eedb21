#include "host/home/filters.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"
#include "lib/git/config.h"

static bool name_stays(struct value_filter *filter, const char *name)
{
    autofree char *kept = filter->keep(filter, "", "", name);
    return kept && streq(kept, name);
}

static size_t indent_of(const char *line)
{
    return strspn(line, " \t");
}

static bool is_comment(const char *line)
{
    return strchr("#;!", line[indent_of(line)]) != NULL;
}

/* The length of the name at the start of a line. npm's names hold colons, as in
 * //registry.example/:_authToken, while properties and pip may end a name with one. */
static size_t name_length(const char *line)
{
    if (*line == '"' && strchr(line + 1, '"'))
        return (size_t)(strchr(line + 1, '"') + 1 - line);
    return strcspn(line, strchr("/@", *line) ? "= \t" : "=: \t");
}

/* Whether a line goes on with the value of `setting`. After a backslash it does, as in properties.
 * So it does if it is further indented, as in pip.conf, where the setting has an "=" or a ":" and
 * the line is no setting itself. */
static bool continues(const char *setting, size_t len, const char *line)
{
    if (setting[len - 1] == '\\')
        return true;
    const char *own = line + indent_of(line);
    const char *name = setting + indent_of(setting);
    own += name_length(own);
    name += name_length(name);
    return indent_of(line) > indent_of(setting) && strchr("=:", name[indent_of(name)]) &&
           own[indent_of(own)] != '=';
}

static void add_setting(struct buf *out, const char *setting, const char *section,
                        struct value_filter *filter)
{
    const char *start = setting + indent_of(setting);
    autofree char *name = xstrndup(start, name_length(start));
    const char *value = start + strlen(name);
    value += indent_of(value);
    value += *value == '=' || *value == ':';
    value += indent_of(value);
    size_t len = strlen(value);
    while (len > 0 && strchr(" \t", value[len - 1]))
        len--;
    bool quoted = len > 1 && strchr("\"'", *value) && value[len - 1] == *value;
    autofree char *text = xstrndup(value + quoted, len - 2 * (size_t)quoted);
    if (!name_stays(filter, name))
        return;
    if (*name == '"' && ends_with(name + 1, "\""))
        name[strlen(name) - 1] = '\0';
    const char *last = strrchr(name, ':');
    autofree char *kept =
        filter->keep(filter, section, last ? last + 1 : name + (*name == '"'), text);
    if (kept)
        buf_printf(out, "%.*s%s%s\n", (int)(value + quoted - setting), setting, kept,
                   value + len - quoted);
}

char *filter_lines(const char *text, size_t len, struct value_filter *filter)
{
    (void)len;
    autostrv struct strv lines = {0};
    autobuf struct buf out = {0};
    autobuf struct buf setting = {0};
    autofree char *section = xstrdup("");
    strv_split(&lines, text, "\r\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i] + indent_of(lines.items[i]);
        if (is_comment(line))
            continue;
        if (*line == '[') {
            free(section);
            section = xstrndup(line + 1, strcspn(line + 1, "]"));
            buf_printf(&out, "[%s]\n", name_stays(filter, section) ? section : "withheld-by-bawn");
            continue;
        }
        buf_truncate(&setting, 0);
        buf_add_text(&setting, lines.items[i]);
        for (; i + 1 < lines.count; i++) {
            const char *next = lines.items[i + 1];
            if (is_comment(next) && !ends_with(lines.items[i], "\\"))
                continue;
            if (!continues(setting.data, setting.len, next))
                break;
            buf_printf(&setting, "\n%s", next);
        }
        add_setting(&out, setting.data, section, filter);
    }
    return xstrdup(buf_text(&out));
}

static void add_git_quoted(struct buf *out, const char *text)
{
    buf_add_char(out, '"');
    for (; *text; text++) {
        if (strchr("\"\\\n", *text))
            buf_add_char(out, '\\');
        buf_add_char(out, (char)(*text == '\n' ? 'n' : *text));
    }
    buf_add_char(out, '"');
}

static void add_git_entry(struct buf *out, const struct git_entry *entry,
                          struct value_filter *filter)
{
    const char *first = strchr(entry->key, '.');
    const char *last = strrchr(entry->key, '.');
    if (!first)
        return;
    autofree char *section = xstrndup(entry->key, (size_t)(first - entry->key));
    autofree char *whole = xstrndup(first + 1, first < last ? (size_t)(last - first - 1) : 0);
    /* In url."https://TOKEN@host/".insteadOf, the rewriting is a setting without the token too. */
    autofree char *subsection = filter->keep(filter, "", "", whole);
    autofree char *value =
        entry->value ? filter->keep(filter, section, last + 1, entry->value) : NULL;
    if (!subsection || (entry->value && !value))
        return;
    buf_printf(out, "[%s%s", section, first < last ? " " : "");
    if (first < last)
        add_git_quoted(out, subsection);
    buf_printf(out, "]\n\t%s%s", last + 1, value ? " = " : "");
    if (value)
        add_git_quoted(out, value);
    buf_add_char(out, '\n');
}

char *filter_git_config(const char *text, size_t len, struct value_filter *filter)
{
    autogitconfig struct git_config config = {0};
    autobuf struct buf out = {0};
    if (!git_config_parse(text, len, &config))
        return NULL;
    for (size_t i = 0; i < config.count; i++)
        add_git_entry(&out, &config.entries[i], filter);
    return xstrdup(buf_text(&out));
}

/* A new reference to what stays of the value, or NULL. */
static json_t *filtered(json_t *value, const char *section, const char *name,
                        struct value_filter *filter)
{
    if (json_is_string(value)) {
        autofree char *kept = filter->keep(filter, section, name, json_string_value(value));
        return kept ? json_string(kept) : NULL;
    }
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);
    json_t *copy = json_is_array(value) ? json_array() : json_object();
    for_each_json (entry, value)
        (void)json_array_append_new(copy, filtered(entry, section, name, filter));
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member) {
        if (name_stays(filter, key))
            (void)json_object_set_new(copy, key, filtered(member, name, key, filter));
    }
    return copy;
}

char *filter_json(const char *text, size_t len, struct value_filter *filter)
{
    autodocument struct document document = {0};
    struct error unused;
    if (document_parse(".json", text, len, &document, &unused) < 0)
        return NULL;
    autojson json_t *copy = filtered(document.root, "", "", filter);
    autofree char *dumped = json_dumps(copy, JSON_INDENT(2));
    return dumped ? xasprintf("%s\n", dumped) : NULL;
}
