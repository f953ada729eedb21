#include "lib/git/config.h"

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <ctype.h>

enum {
    /* Every key repeats its section, so a small file could otherwise fill the memory. */
    MOST_KEY_BYTES = 4 * GIT_CONFIG_MOST_BYTES,
};

/* CRLF reads as LF, and the end as any number of LFs. */
static char next(struct cursor *rest)
{
    uint32_t byte = 0;
    if (!cursor_number(rest, 1, &byte))
        return '\n';
    if (byte == '\r' && rest->left > 0 && rest->at[0] == '\n' && cursor_take(rest, 1, NULL))
        return '\n';
    return (char)byte;
}

/* git's spaces exclude \v and \f. */
static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_key_char(char c)
{
    return isalnum((unsigned char)c) || c == '-';
}

static bool read_subsection(struct cursor *rest, char c, struct buf *section)
{
    for (; is_space(c); c = next(rest)) {
        if (c == '\n')
            return false;
    }
    if (c != '"')
        return false;
    buf_add_char(section, '.');
    while ((c = next(rest)) != '"') {
        if (c == '\\')
            c = next(rest);
        if (c == '\n')
            return false;
        buf_add_char(section, c);
    }
    return next(rest) == ']';
}

static bool read_section(struct cursor *rest, struct buf *section)
{
    for (char c = next(rest); c != ']'; c = next(rest)) {
        if (is_space(c))
            return read_subsection(rest, c, section);
        if (!is_key_char(c) && c != '.')
            return false;
        buf_add_char(section, (char)tolower((unsigned char)c));
    }
    return section->len > 0;
}

/* A backslash before a newline adds nothing. */
static bool read_escape(struct cursor *rest, struct buf *text, struct buf *older)
{
    static const char written[] = "tbn\\\"";
    static const char meant[] = "\t\b\n\\\"";
    char c = next(rest);
    const char *found = c ? strchr(written, c) : NULL;
    if (found) {
        buf_add_char(text, meant[found - written]);
        buf_add_char(older, meant[found - written]);
    }
    return found || c == '\n';
}

static bool read_value(struct cursor *rest, struct buf *text, struct buf *older)
{
    bool quoted = false;
    bool comment = false;
    size_t kept = 0; /* the length without spaces at the end */
    for (char c = next(rest); c != '\n'; c = next(rest)) {
        bool is_blank = !quoted && is_space(c);
        comment = comment || (!quoted && (c == ';' || c == '#'));
        if (comment || (is_blank && text->len == 0))
            continue;
        if (c == '"') {
            quoted = !quoted;
        } else if (c != '\\') {
            buf_add_char(text, c);
            buf_add_char(older, is_blank ? ' ' : c);
        } else if (!read_escape(rest, text, older)) {
            return false;
        }
        kept = is_blank ? kept : text->len;
    }
    buf_truncate(text, kept);
    buf_truncate(older, kept);
    return !quoted;
}

static bool read_entry(struct cursor *rest, char c, const struct buf *section,
                       struct git_config *config)
{
    autobuf struct buf key = {0};
    autobuf struct buf value = {0};
    autobuf struct buf older = {0};
    if (section->len > 0)
        buf_printf(&key, "%s.", section->data);
    for (; is_key_char(c); c = next(rest))
        buf_add_char(&key, (char)tolower((unsigned char)c));
    while (c == ' ' || c == '\t')
        c = next(rest);
    if (c != '\n' && (c != '=' || !read_value(rest, &value, &older)))
        return false;
    bool differs = !streq(buf_text(&value), buf_text(&older));
    struct git_entry entry = {.key = xstrdup(buf_text(&key)),
                              .value = c == '=' ? xstrdup(buf_text(&value)) : NULL,
                              .older_value = differs ? xstrdup(buf_text(&older)) : NULL};
    (void)array_add(config->entries, config->count, entry);
    return true;
}

bool git_config_parse(const char *bytes, size_t len, struct git_config *config)
{
    static const char mark[] = "\xef\xbb\xbf";
    if (len > GIT_CONFIG_MOST_BYTES)
        return false;
    size_t skip = len >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    struct cursor rest = cursor_over(skip ? bytes + skip : bytes, len - skip);
    autobuf struct buf section = {0};
    size_t key_bytes = 0;
    while (rest.left > 0) {
        char c = next(&rest);
        if (c == '#' || c == ';') {
            while (c != '\n')
                c = next(&rest);
        } else if (c == '[') {
            buf_free(&section);
            if (!read_section(&rest, &section))
                return false;
        } else if (!is_space(c)) {
            key_bytes += section.len;
            if (!isalpha((unsigned char)c) || key_bytes > MOST_KEY_BYTES ||
                !read_entry(&rest, c, &section, config))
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
