#include "lib/git/config.h"

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

enum {
    /* Every key repeats its section, so a small file could otherwise fill the memory. */
    MOST_KEY_BYTES = 4 * GIT_CONFIG_MOST_BYTES,
};

struct reader {
    struct cursor rest;
    bool ended;
};

/* CRLF reads as LF, and the end as any number of LFs. */
static char next(struct reader *reader)
{
    uint32_t byte = 0;
    if (!cursor_number(&reader->rest, 1, &byte)) {
        reader->ended = true;
        return '\n';
    }
    if (byte == '\r' && reader->rest.left > 0 && reader->rest.at[0] == '\n' &&
        cursor_take(&reader->rest, 1, NULL))
        return '\n';
    return (char)byte;
}

/* git's classes ignore the locale, and its spaces exclude \v and \f. */
static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static char lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool is_letter(char c)
{
    return lower(c) >= 'a' && lower(c) <= 'z';
}

static bool is_key_char(char c)
{
    return is_letter(c) || (c >= '0' && c <= '9') || c == '-';
}

static bool read_subsection(struct reader *reader, char c, struct buf *section)
{
    for (; is_space(c); c = next(reader)) {
        if (c == '\n')
            return false;
    }
    if (c != '"')
        return false;
    buf_add_char(section, '.');
    while ((c = next(reader)) != '"') {
        if (c == '\\')
            c = next(reader);
        if (c == '\n')
            return false;
        buf_add_char(section, c);
    }
    return next(reader) == ']';
}

static bool read_section(struct reader *reader, struct buf *section)
{
    for (char c = next(reader); c != ']'; c = next(reader)) {
        if (is_space(c))
            return read_subsection(reader, c, section);
        if (!is_key_char(c) && c != '.')
            return false;
        buf_add_char(section, lower(c));
    }
    return section->len > 0;
}

struct value {
    struct buf text;
    struct buf older;
    size_t trailing_spaces;
};

static void value_free(struct value *value)
{
    buf_free(&value->text);
    buf_free(&value->older);
}

static void add_to_value(struct value *value, char c, bool unquoted_space)
{
    buf_add_char(&value->text, c);
    buf_add_char(&value->older, (char)(unquoted_space ? ' ' : c));
    value->trailing_spaces += unquoted_space;
}

static bool read_escape(struct reader *reader, struct value *value)
{
    static const char written[] = "tbn\\\"";
    static const char meant[] = "\t\b\n\\\"";
    char c = next(reader);
    const char *found = c ? strchr(written, c) : NULL;
    if (found)
        add_to_value(value, meant[found - written], false);
    return found || c == '\n';
}

static bool read_value(struct reader *reader, struct value *value)
{
    bool quoted = false;
    bool comment = false;
    for (char c = next(reader); c != '\n'; c = next(reader)) {
        comment = comment || (!quoted && (c == ';' || c == '#'));
        if (comment)
            continue;
        if (!quoted && is_space(c)) {
            if (value->text.len > 0)
                add_to_value(value, c, true);
            continue;
        }
        value->trailing_spaces = 0;
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\')
            add_to_value(value, c, false);
        else if (!read_escape(reader, value))
            return false;
    }
    buf_truncate(&value->text, value->text.len - value->trailing_spaces);
    buf_truncate(&value->older, value->text.len);
    return !quoted;
}

static bool read_entry(struct reader *reader, char c, const struct buf *section,
                       struct git_config *config)
{
    autobuf struct buf key = {0};
    __attribute__((cleanup(value_free))) struct value value = {0};
    if (section->len > 0)
        buf_printf(&key, "%s.", section->data);
    for (; is_key_char(c); c = next(reader))
        buf_add_char(&key, lower(c));
    while (c == ' ' || c == '\t')
        c = next(reader);
    if (c != '\n' && (c != '=' || !read_value(reader, &value)))
        return false;
    config->entries = array_grow(config->entries, config->count, sizeof *config->entries);
    const char *text = buf_text(&value.text);
    const char *older = buf_text(&value.older);
    config->entries[config->count++] =
        (struct git_entry){.key = xstrdup(buf_text(&key)),
                           .value = c == '=' ? xstrdup(text) : NULL,
                           .older_value = streq(text, older) ? NULL : xstrdup(older)};
    return true;
}

bool git_config_parse(const char *bytes, size_t len, struct git_config *config)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (len > GIT_CONFIG_MOST_BYTES)
        return false;
    size_t skip = len >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    struct reader reader = {.rest = cursor_over(skip ? bytes + skip : bytes, len - skip)};
    autobuf struct buf section = {0};
    size_t key_bytes = 0;
    while (!reader.ended) {
        char c = next(&reader);
        if (c == '#' || c == ';') {
            while (c != '\n')
                c = next(&reader);
        } else if (c == '[') {
            buf_free(&section);
            if (!read_section(&reader, &section))
                return false;
        } else if (!is_space(c)) {
            key_bytes += section.len;
            if (!is_letter(c) || key_bytes > MOST_KEY_BYTES ||
                !read_entry(&reader, c, &section, config))
                return false;
        }
    }
    return len == 0 || !memchr(bytes, '\0', len);
}

static bool same_value(const char *left, const char *right)
{
    return left && right ? streq(left, right) : left == right;
}

bool git_entry_same(const struct git_entry *left, const struct git_entry *right)
{
    return streq(left->key, right->key) && same_value(left->value, right->value) &&
           same_value(left->older_value, right->older_value);
}

bool git_config_holds(const struct git_config *config, const struct git_entry *entry)
{
    for (size_t i = 0; i < config->count; i++) {
        if (git_entry_same(&config->entries[i], entry))
            return true;
    }
    return false;
}

void git_config_free(struct git_config *config)
{
    for (size_t i = 0; i < config->count; i++) {
        free(config->entries[i].key);
        free(config->entries[i].value);
        free(config->entries[i].older_value);
    }
    free(config->entries);
    *config = (struct git_config){0};
}
