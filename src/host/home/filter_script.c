/* Each word or quoted string is judged by the one before it on its line, as in `TOKEN=x`,
 * `password "x"` or `let g:key = 'x'`. */
#include "host/home/filters.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/secret_value.h"

#define SEPARATORS " \t\r\n=\"'`(),;[]"
#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_."

struct word {
    const char *start;
    size_t len;
    bool quoted;
};

/* Only a key in PEM goes on past its line. */
static const char *closing_quote(const char *quote)
{
    bool is_pem = starts_with(quote + 1 + strspn(quote + 1, "\r\n"), "-----BEGIN ");
    for (const char *at = quote + 1; *at && (*at != '\n' || is_pem); at++) {
        if (*at == *quote)
            return at;
        at += *at == '\\' && at[1] && at[1] != '\n';
    }
    return NULL;
}

/* Its length is 0 at a separator. */
static struct word word_at(const char *at)
{
    const char *end = *at == '"' || *at == '\'' ? closing_quote(at) : NULL;
    if (end)
        return (struct word){at + 1, (size_t)(end - at - 1), true};
    end = starts_with(at, "-----BEGIN ") ? strstr(at, "-----END ") : NULL;
    return (struct word){
        at, end ? (size_t)(end - at) + strcspn(end, "\r\n\"'") : strcspn(at, SEPARATORS), false};
}

/* Such as `$NAME`, `{`, `System.getenv(`, or a variable after `= `. */
static bool is_code(const char *script, struct word word)
{
    if (word.start[0] == '$' || word.quoted)
        return word.start[0] == '$';
    return strspn(word.start, "{}<>|&!:?+") >= word.len || strspn(word.start + word.len, "([") ||
           (word.start >= script + 2 && starts_with(word.start - 2, "= ") &&
            strspn(word.start, IDENTIFIER) >= word.len);
}

int filter_script(const char *text, struct buf *out)
{
    int withheld = 0;
    autofree char *before = xstrdup("");
    for (const char *at = text; *at;) {
        struct word word = word_at(at);
        size_t len = word.len + 2 * (size_t)word.quoted;
        if (len == 0) {
            if (*at == '\n')
                before[0] = '\0';
            buf_add_char(out, *at++);
            continue;
        }
        char *value = xstrndup(word.start, word.len);
        bool is_secret = !is_code(text, word) && is_secret_value(VALUE_OF_SETTING, before, value);
        buf_add(out, is_secret ? "\"\"" : at, is_secret ? 2 : len);
        withheld += is_secret;
        at += len;
        free(before);
        before = value;
        if (is_secret)
            before[0] = '\0';
    }
    return withheld;
}
