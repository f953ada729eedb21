#include "lib/policy/request_path.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

/* 1 for ".", 2 for "..", in any spelling; otherwise 0. */
static int dots_of(const char *segment, size_t len)
{
    int dots = 0;
    for (size_t i = 0; i < len && dots <= 2; dots++) {
        if (segment[i] == '.')
            i++;
        else if (len - i >= 3 && strncasecmp(segment + i, "%2e", 3) == 0)
            i += 3;
        else
            return 0;
    }
    return dots <= 2 ? dots : 0;
}

bool request_target_is_ambiguous(const char *target)
{
    if (starts_with(target, "//"))
        return true;
    while (*target == '/') {
        size_t len = strcspn(++target, "/\\?");
        if (dots_of(target, len))
            return true;
        target += len;
    }
    return *target == '\\';
}

char *request_target_normalize(const char *target)
{
    autobuf struct buf out = {0};
    while (*target == '/' || *target == '\\') {
        size_t len = strcspn(++target, "/\\?");
        int dots = dots_of(target, len);
        bool is_last = target[len] == '\0' || target[len] == '?';
        const char *parent = dots == 2 ? strrchr(buf_text(&out), '/') : NULL;
        if (parent)
            buf_truncate(&out, (size_t)(parent - buf_text(&out)));
        if (is_last || (!dots && (len > 0 || out.len > 0))) {
            buf_add_char(&out, '/');
            buf_add(&out, target, dots ? 0 : len);
        }
        target += len;
    }
    buf_add_text(&out, target);
    return buf_take(&out);
}

static int hex_value(char digit)
{
    if (!isxdigit((unsigned char)digit))
        return -1;
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

static bool is_utf8(const char *text)
{
    autojson json_t *checked = json_string(text);
    return checked != NULL;
}

static bool has_one_reading(const char *path)
{
    const char *semicolon = strchr(path, ';');
    if ((semicolon && strchr(semicolon, '/')) || strchr(path, '\\') || strstr(path, "%2e") ||
        strstr(path, "%2f") || strstr(path, "%5c"))
        return false;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (dots_of(slash + 1, strcspn(slash + 1, "/;")))
            return false;
    return is_utf8(path);
}

bool request_path_decode(const char *path, size_t len, struct buf *out)
{
    for (size_t i = 0; i < len; i++) {
        int byte = (unsigned char)path[i];
        if (byte == '%') {
            if (len - i < 3 || hex_value(path[i + 1]) < 0 || hex_value(path[i + 2]) < 0)
                return false;
            byte = hex_value(path[i + 1]) * 16 + hex_value(path[i + 2]);
            i += 2;
        }
        if (byte < ' ' || byte == 0x7f)
            return false;
        if (byte != '/' || out->len == 0 || out->data[out->len - 1] != '/')
            buf_add_char(out, (char)(byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte));
    }
    return has_one_reading(buf_text(out));
}

/* In what follows, reach[n] says that the pattern so far matches the first n bytes of the text. */

/* Takes any run of stars, and the slash after "**" where that stands for any directories. */
static const char *match_stars(const char *pattern, const char *text, bool *reach, bool wide)
{
    size_t stars = strspn(pattern, "*");
    bool directories = stars > 1 && pattern[stars] == '/';
    bool open = false;
    for (size_t i = 0; text[i]; i++) {
        open = (open || reach[i]) && (wide || stars > 1 || text[i] != '/');
        if (open && (!directories || text[i] == '/'))
            reach[i + 1] = true;
    }
    return pattern + stars + directories;
}

/* The length of the "[set]" at the start of the pattern, or 0 when it is a plain bracket. */
static size_t set_length(const char *pattern)
{
    const char *end = pattern[0] == '[' && pattern[1] ? strchr(pattern + 2, ']') : NULL;
    return end ? (size_t)(end - pattern) + 1 : 0;
}

static const char *match_one(const char *pattern, const char *text, bool *reach)
{
    size_t set_len = set_length(pattern);
    autofree char *set = set_len ? xstrndup(pattern, set_len) : NULL;
    for (size_t i = strlen(text); i > 0; i--) {
        const char byte[2] = {text[i - 1], '\0'};
        if (!reach[i - 1])
            reach[i] = false;
        else if (set)
            reach[i] = fnmatch(set, byte, FNM_PATHNAME) == 0;
        else
            reach[i] = *pattern == '?' ? *byte != '/' : *pattern == *byte;
    }
    reach[0] = false;
    return pattern + (set ? set_len : 1);
}

bool request_path_matches(const char *pattern, const char *text, enum request_match how)
{
    static const char *const may_follow[] = {
        [MATCH_EXACT] = "",
        [MATCH_SUBTREE] = "/",
        [MATCH_WIDE] = "/.;",
    };
    size_t len = strlen(text);
    autofree bool *reach = xcalloc(len + 1, sizeof(*reach));
    reach[0] = true;
    while (*pattern)
        pattern = *pattern == '*' ? match_stars(pattern, text, reach, how == MATCH_WIDE)
                                  : match_one(pattern, text, reach);
    for (size_t i = 0; i < len; i++)
        if (reach[i] && strchr(may_follow[how], text[i]))
            return true;
    return reach[len];
}
