/* No two readers of dotenv files agree, so what is in doubt is left out. */
#include "lib/policy/dotenv_copy.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/secret_value.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

struct assignment {
    const char *name;
    size_t name_len;
    const char *value; /* without its quotes */
    size_t value_len;
    const char *end; /* after the closing quote, and before any comment */
    bool doubtful;
};

static const char *line_end(const char *at)
{
    return at + strcspn(at, LINE_ENDS);
}

static void read_quoted(const char *quote, struct assignment *found)
{
    const char *at = quote + 1;
    for (; *at && *at != *quote; at++)
        at += *at == '\\' && *quote == '"' && at[1];
    const char *after = *at ? at + 1 + strspn(at + 1, BLANKS) : at;
    found->value = quote + 1;
    found->value_len = (size_t)(at - found->value);
    found->end = *at ? at + 1 : at;
    found->doubtful = !*at || !strchr("#" LINE_ENDS, *after);
}

static void read_bare(const char *start, struct assignment *found)
{
    const char *end = start;
    for (const char *at = start; !strchr(LINE_ENDS, *at); at++) {
        if (*at == '#' && strchr(BLANKS, at[-1]))
            break;
        end = strchr(BLANKS, *at) ? end : at + 1;
    }
    found->value = start;
    found->value_len = (size_t)(end - start);
    found->end = end;
}

static bool read_assignment(const char *at, struct assignment *found)
{
    if (starts_with(at, "export") && strspn(at + strlen("export"), BLANKS) > 0)
        at += strlen("export") + strspn(at + strlen("export"), BLANKS);
    *found = (struct assignment){.name = at, .name_len = strspn(at, NAME_CHARACTERS)};
    at += found->name_len;
    at += strspn(at, BLANKS);
    if (found->name_len == 0 || (*at != '=' && !starts_with(at, ": ")))
        return false;
    at += 1 + strspn(at + 1, BLANKS);
    if (*at && strchr("\"'`", *at))
        read_quoted(at, found);
    else
        read_bare(at, found);
    return true;
}

static bool is_secret_part(enum value_source source, const char *name, const char *at, size_t len)
{
    autofree char *value = xstrndup(at, len);
    bool secret = is_secret_value(source, name, value);
    explicit_bzero(value, len);
    return secret;
}

/* A value that is not quoted may still go on: to the end of a PEM block, or after a backslash. */
static const char *end_of_withheld(const char *start, const char *end)
{
    end = line_end(end);
    size_t len = (size_t)(end - start);
    if (memmem(start, len, "-----BEGIN ", strlen("-----BEGIN ")) &&
        !memmem(start, len, "-----END ", strlen("-----END "))) {
        const char *last = strstr(end, "-----END ");
        return last ? line_end(last) : strchr(end, '\0');
    }
    while (*end && end[-1] == '\\')
        end = line_end(end + strspn(end, LINE_ENDS));
    return end;
}

/* Each of these two returns where its lines end. */
static const char *take_assignment(const char *line, const struct assignment *found, bool is_script,
                                   struct dotenv_copy *copy)
{
    autofree char *name = xstrndup(found->name, found->name_len);
    /* What a script works out, such as a path, may look random. */
    bool is_computed = is_script && strcspn(found->value, "$`/") < found->value_len;
    enum value_source source = is_computed ? VALUE_OF_VARIABLE : VALUE_OF_DOTENV;
    /* A line of base64 ends in = too. */
    bool is_data = found->value_len == strspn(found->value, "=") && *found->value != '"' &&
                   !strchr(name, '_') && is_secret_value(VALUE_OF_DOTENV, "", name);
    const char *end = is_script && found->doubtful ? line_end(found->end) : found->end;
    size_t len = found->doubtful ? (size_t)(end - found->value) : found->value_len;
    /* In single quotes, $NAME is no reference. */
    bool is_literal =
        len > 1 && found->value[-1] == '\'' && found->value[0] == '$' && found->value[1] != '{';
    if (!is_data && (is_script || !found->doubtful) &&
        !is_secret_part(source, name, found->value + is_literal, len - is_literal)) {
        buf_add(&copy->text, line, (size_t)(end - line));
        buf_add_char(&copy->text, '\n');
        return line_end(end);
    }
    if (is_data)
        copy->other_lines++;
    else
        strv_add(&copy->names, name);
    buf_add_text(&copy->text, is_script ? ":\n" : "");
    return end_of_withheld(line, end);
}

static const char *take_other(const char *line, bool is_script, struct dotenv_copy *copy)
{
    size_t len = (size_t)(line_end(line) - line);
    bool is_comment = *line == '#';
    bool secret = (!is_script && !is_comment) ||
                  is_secret_part(VALUE_OF_VARIABLE, "", line + is_comment, len - is_comment);
    copy->other_lines += secret;
    if (is_script && !is_comment)
        buf_printf(&copy->text, "%.*s\n", secret ? 1 : (int)len, secret ? ":" : line);
    return secret && !is_comment ? end_of_withheld(line, line) : line + len;
}

void dotenv_copy_make(const char *text, bool is_script, struct dotenv_copy *copy)
{
    const char *at = text + (starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    while (*(at += strspn(at, BLANKS LINE_ENDS))) {
        struct assignment found;
        at = read_assignment(at, &found) ? take_assignment(at, &found, is_script, copy)
                                         : take_other(at, is_script, copy);
    }
}

void dotenv_copy_free(struct dotenv_copy *copy)
{
    buf_free(&copy->text);
    strv_free(&copy->names);
    copy->other_lines = 0;
}
