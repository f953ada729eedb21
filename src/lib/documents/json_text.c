/* JSON with comments and trailing commas, and the way back from a key to its line. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/documents/document.h"

#include <stdio.h>

enum {
    LONGEST_PLACE = 512,
};

static const char blanks[] = " \t\r\n";

bool is_comment_key(const char *key)
{
    return key[0] == '_' || key[0] == '#' || starts_with(key, "//") ||
           streq_any(key, "$schema", "$comment", "comment");
}

/* The length of the string that starts at a quote, with both quotes. */
static size_t string_length(const char *quote)
{
    const char *at = quote + 1;
    while (*at && *at != '"')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return (size_t)(at - quote) + (*at != '\0');
}

/* The length of a comment or no-break space here; 0 for neither, or for a comment left open. */
static size_t filler_length(const char *at)
{
    if (at[0] == '#' || (at[0] == '/' && at[1] == '/'))
        return strcspn(at, "\r\n");
    if (at[0] == '\xc2' && at[1] == '\xa0')
        return 2;
    const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
    return end ? (size_t)(end + 2 - at) : 0;
}

static unsigned line_at(const char *text, const char *at)
{
    unsigned line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

/* Blanks in place, so that jansson's lines and columns are those of the file. */
static int blank_extras(const char *name, char *text, struct error *err)
{
    char *comma = NULL; /* the last token, if it is a comma that follows a value */
    char last = '[';
    size_t depth = 0;
    size_t values = 0;
    for (char *at = text; *at;) {
        size_t filler = filler_length(at);
        if (filler > 0 || strchr(blanks, *at)) {
            for (char *end = at + (filler ? filler : 1); at < end; at++)
                *at = *at == '\n' ? '\n' : ' ';
            continue;
        }
        if (at[0] == '/' && at[1] == '*')
            return fail(err, "%s:%u: this comment is never closed", name, line_at(text, at));
        if ((*at == '{' || *at == '[') && ++depth > DOCUMENT_MOST_DEPTH)
            return fail(err, "%s:%u: nested more than %d levels deep", name, line_at(text, at),
                        DOCUMENT_MOST_DEPTH);
        if (strchr("{[,", *at) && ++values > DOCUMENT_MOST_VALUES)
            return fail(err, "%s: a settings file has at most %d values", name,
                        DOCUMENT_MOST_VALUES);
        if (*at == '}' || *at == ']') {
            depth -= depth > 0;
            if (comma)
                *comma = ' ';
        }
        comma = *at == ',' && !strchr("[{,:", last) ? at : NULL;
        last = *at;
        at += *at == '"' ? string_length(at) : 1;
    }
    return 0;
}

/* Goes through the keys and list entries of valid JSON. */
struct scan {
    const char *at;
    char place[LONGEST_PLACE];
    bool in_comment;
    size_t depth;
    struct level {
        size_t len; /* of the container's place */
        size_t index;
        bool is_list;
        bool in_comment;
    } levels[DOCUMENT_MOST_DEPTH + 1];
};

static void name_member(struct scan *scan, struct level *level)
{
    char *end = scan->place + level->len;
    size_t room = sizeof scan->place - level->len;
    scan->in_comment = level->in_comment;
    if (level->is_list) {
        (void)snprintf(end, room, "[%zu]", level->index++);
    } else if (*scan->at == '"') {
        (void)snprintf(end, room, "%s%.*s", level->len ? "." : "", (int)string_length(scan->at) - 2,
                       scan->at + 1);
        scan->in_comment |= is_comment_key(end + (*end == '.'));
    }
}

/* Stops at the start of the next member. */
static bool scan_next(struct scan *scan)
{
    while (*scan->at) {
        char token = *scan->at;
        scan->at += token == '"' ? string_length(scan->at) : 1;
        if ((token == '{' || token == '[') && scan->depth < DOCUMENT_MOST_DEPTH)
            scan->levels[++scan->depth] =
                (struct level){strlen(scan->place), 0, token == '[', scan->in_comment};
        else if ((token == '}' || token == ']') && scan->depth > 0)
            scan->depth--;
        if (token != '{' && token != '[' && token != ',')
            continue;
        scan->at += strspn(scan->at, blanks);
        if (*scan->at != '}' && *scan->at != ']') {
            name_member(scan, &scan->levels[scan->depth]);
            return true;
        }
    }
    return false;
}

/* TOML has no tree with positions here, so this is the first line that starts with the last key. */
static unsigned toml_line(const char *text, const char *place)
{
    const char *dot = strrchr(place, '.');
    const char *key = dot ? dot + 1 : place;
    size_t len = strcspn(key, "[");
    for (const char *at = text; *at; at += strcspn(at, "\n")) {
        at += strspn(at, " \t\r\n\"'");
        if (len > 0 && strncmp(at, key, len) == 0 && at[len + strspn(at + len, " \t\"'")] == '=')
            return line_at(text, at);
    }
    return 0;
}

unsigned document_line(const struct document *document, const char *place)
{
    const char *text = buf_text(&document->text);
    if (document->is_toml)
        return toml_line(text, place);
    const char *best = NULL;
    size_t best_len = 0;
    for (struct scan scan = {.at = text}; scan_next(&scan);) {
        size_t len = strlen(scan.place);
        if (len >= best_len && starts_with(place, scan.place) && strchr(".[", place[len])) {
            best = scan.at;
            best_len = len;
        }
    }
    return best ? line_at(text, best) : 0;
}

static void find_repeated(struct document *document)
{
    autojson json_t *seen = json_object();
    for (struct scan scan = {.at = buf_text(&document->text)}; scan_next(&scan);) {
        if (scan.in_comment || scan.levels[scan.depth].is_list)
            continue;
        char hex[DIGEST_HEX_SIZE];
        digest_hex(scan.place, strlen(scan.place), hex);
        if (!set_add(seen, hex))
            strv_add(&document->repeated, scan.place);
    }
}

static int refuse_syntax(const char *name, json_error_t *cause, struct error *err)
{
    /* jansson quotes the text at that point, which may be a secret. */
    bool at_end = strstr(cause->text, " near end of file") != NULL;
    char *quote = strstr(cause->text, " near '");
    bool curly = quote && strstr(quote, "\xe2\x80");
    if (quote)
        *quote = '\0';
    error_set(err, 0, "%s:%d:%d: not valid JSON: %s", name, cause->line, cause->column,
              cause->text);
    if (json_error_code(cause) == json_error_invalid_utf8)
        return fail_with_fix(err, "save the file as UTF-8");
    if (curly)
        return fail_with_fix(err, "use straight double quotes");
    return fail_with_fix(err, at_end ? "the file ends early: close each bracket and quote"
                                     : "look for a missing comma, double quote or bracket just "
                                       "before that point");
}

int json_text_parse(const char *name, struct document *document, struct error *err)
{
    struct buf *text = &document->text;
    if (text->len > 0 && blank_extras(name, text->data, err) < 0)
        return -1;
    if (strspn(buf_text(text), blanks) == text->len) {
        error_set(err, 0, "%s: the settings file is empty", name);
        return fail_with_fix(err, "write {} for no settings");
    }
    json_error_t cause;
    document->root = json_loadb(text->data, text->len, JSON_REJECT_DUPLICATES, &cause);
    if (!document->root && json_error_code(&cause) == json_error_duplicate_key) {
        document->root = json_loadb(text->data, text->len, 0, &cause);
        if (document->root)
            find_repeated(document);
    }
    if (!document->root)
        return refuse_syntax(name, &cause, err);
    if (!json_is_object(document->root))
        return fail(err, "%s: settings are one object, in { }", name);
    return 0;
}
