#include "host/shell/line.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

enum {
    MOST_LINE_BYTES = 16 << 10,
};

static const char plain[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

/* Reads the word at *at, which ends at the first byte that is neither plain nor quoted. */
static char *take_word(const char **at)
{
    autobuf struct buf word = {0};
    const char *start = *at;
    for (;;) {
        size_t len = strspn(*at, plain);
        buf_add(&word, *at, len);
        *at += len;
        char quote = **at;
        if (quote != '\'' && quote != '"')
            return *at > start ? xstrdup(buf_text(&word)) : NULL;
        len = strcspn(++*at, quote == '"' ? "\"$`\\" : "'");
        if ((*at)[len] != quote)
            return NULL;
        buf_add(&word, *at, len);
        *at += len + 1;
    }
}

static bool take(const char **at, const char *literal)
{
    bool found = starts_with(*at, literal);
    *at += found ? strlen(literal) : 0;
    return found;
}

/* Moves *end back over `literal`, if that is what precedes it. */
static bool take_back(const char *text, size_t *end, const char *literal)
{
    size_t len = strlen(literal);
    bool found = *end >= len && memcmp(text + *end - len, literal, len) == 0;
    *end -= found ? len : 0;
    return found;
}

/* The set-up is any shell code, so the words are found from the end. Each is plain, or in single
 * quotes with "'" for a quote inside. */
static char *take_word_back(const char *text, size_t *end)
{
    const char *stop = text + *end;
    while (take_back(text, end, "'")) {
        const char *opening = memrchr(text, '\'', *end);
        if (!opening)
            return NULL;
        *end = (size_t)(opening - text);
        if (!take_back(text, end, "\"'\""))
            break;
    }
    while (*end > 0 && strchr(plain, text[*end - 1]))
        --*end;
    const char *at = text + *end;
    autofree char *word = take_word(&at);
    return at == stop ? steal(word) : NULL;
}

bool wrapped_parse(const char *text, struct wrapped *wrapped)
{
    size_t end = strlen(text);
    autofree char *file = take_word_back(text, &end);
    if (!file || file[0] != '/' || !ends_with(file, "-cwd") ||
        !take_back(text, &end, " && pwd -P >| "))
        return false;
    size_t eval_end = end;
    bool no_input = take_back(text, &end, " < /dev/null");
    autofree char *command = take_word_back(text, &end);
    if (!command || !take_back(text, &end, "eval "))
        return false;
    size_t eval_at = end;
    if (end > 0 && !take_back(text, &end, " && "))
        return false;
    *wrapped = (struct wrapped){eval_at, eval_end, steal(command), steal(file), no_input};
    return true;
}

void wrapped_free(struct wrapped *wrapped)
{
    free(wrapped->command);
    free(wrapped->file);
}

static bool take_blanks(const char **at)
{
    size_t len = strspn(*at, " \t");
    *at += len;
    return len > 0;
}

static bool take_part(const char **at, struct part *part)
{
    static const char *const joiners[] = {"&&", "||", "|", ";"};
    (void)take_blanks(at);
    do {
        if (take(at, "2>&1")) {
            part->divert = "2>&1";
            (void)take_blanks(at);
            break;
        }
        if (strchr("&|;", **at))
            break;
        char *word = take_word(at);
        if (!word)
            return false;
        strv_add_owned(&part->words, word);
    } while (take_blanks(at));
    for (size_t i = 0; i < ARRAY_LEN(joiners) && !*part->then; i++)
        part->then = take(at, joiners[i]) ? joiners[i] : "";
    return part->words.count > 0 && !strchr(part->words.items[0], '=') && (*part->then || !**at);
}

bool line_parse(const char *text, struct line *line)
{
    if (strnlen(text, MOST_LINE_BYTES) == MOST_LINE_BYTES)
        return false;
    struct part *part;
    do {
        part = array_add(line->parts, line->count, (struct part){.divert = "", .then = ""});
        if (!take_part(&text, part))
            return false;
    } while (*part->then);
    return true;
}

char *shell_word(const char *text)
{
    struct buf word = {0};
    buf_add_char(&word, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buf_add_text(&word, "'\"'\"");
        buf_add_char(&word, *text);
    }
    buf_add_char(&word, '\'');
    return buf_take(&word);
}

char *line_format(const struct line *line)
{
    struct buf text = {0};
    for (size_t i = 0; i < line->count; i++) {
        for_each_string (word, &line->parts[i].words) {
            autofree char *quoted = shell_word(*word);
            buf_printf(&text, "%s ", quoted);
        }
        buf_printf(&text, "%s %s ", line->parts[i].divert, line->parts[i].then);
    }
    return buf_take(&text);
}

void line_free(struct line *line)
{
    for (size_t i = 0; i < line->count; i++)
        strv_free(&line->parts[i].words);
    free(line->parts);
}

/* A space inside a word must not pass for the end of one, so only a star matches it. */
static char *matched_text(const struct part *part)
{
    struct buf text = {0};
    for (size_t i = 0; i < part->words.count; i++) {
        buf_add_text(&text, i > 0 ? " " : "");
        for (const char *at = part->words.items[i]; *at; at++)
            buf_add(&text, *at == ' ' ? "\001" : at, 1);
    }
    return buf_take(&text);
}

bool part_matches(const struct part *part, const char *pattern)
{
    bool open_ended = ends_with(pattern, " *") || ends_with(pattern, ":*");
    autobuf struct buf glob = {0};
    for (size_t i = 0, len = strlen(pattern) - (open_ended ? 2 : 0); i < len; i++) {
        if (strchr("?[\\", pattern[i]))
            buf_add_char(&glob, '\\');
        buf_add_char(&glob, pattern[i]);
    }
    autofree char *text = matched_text(part);
    if (glob_match_name(buf_text(&glob), text, false))
        return true;
    buf_add_text(&glob, " *");
    return open_ended && glob_match_name(buf_text(&glob), text, false);
}
