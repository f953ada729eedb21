#include "lib/git/files.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/git/config.h"
#include "lib/policy/glob.h"

char *git_config_value(const char *file, const char *key)
{
    autobuf struct buf text = {0};
    autogitconfig struct git_config config = {0};
    if (!read_regular(file, GIT_TEXT_MOST_BYTES, &text) ||
        !git_config_parse(buf_text(&text), text.len, &config))
        return NULL;
    for (size_t i = config.count; i-- > 0;) {
        if (streq(config.entries[i].key, key) && config.entries[i].value)
            return xstrdup(config.entries[i].value);
    }
    return NULL;
}

/* How much of the absolute `path` a line of an ignore file names, or -1. */
static ptrdiff_t match_length(const char *line, const char *path)
{
    size_t len = strlen(line);
    bool directories_only = len > 0 && line[len - 1] == '/';
    len -= directories_only;
    const char *start = memchr(line, '/', len) ? "/" : "/**/";
    start += *line == '/';
    /* At the end, two stars stand for at least one component. */
    autofree char *pattern = xasprintf("%s%.*s", start, (int)len - ends_with(line, "/**"), line);
    autofree char *parent = directories_only ? path_parent(path) : NULL;
    if (len == 0 || glob_check(pattern, &(struct error){0}) < 0)
        return -1;
    return glob_cover_length(pattern, parent ? parent : path);
}

void git_ignore_apply(const char *patterns, const char *name, bool *ignored)
{
    autofree char *path = path_join("/", name);
    for (const char *at = patterns; *at; at += strcspn(at, "\n"), at += *at != '\0') {
        size_t len = strcspn(at, "\r\n");
        while (len > 0 && at[len - 1] == ' ')
            len--;
        bool negated = *at == '!';
        if (len == 0 || *at == '#')
            continue;
        autofree char *line = xstrndup(at + negated, len - negated);
        ptrdiff_t matched = match_length(line, path);
        /* A negation reopens only what it names. */
        if (matched == (ptrdiff_t)strlen(path) || (matched > 0 && !negated))
            *ignored = !negated;
    }
}
