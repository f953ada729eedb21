#include "settings/gitfiles.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/git_config.h"
#include "policy/glob.h"

#include <fcntl.h>
#include <sys/stat.h>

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

void git_ignore_apply(const char *patterns, const char *name, bool *ignored)
{
    for (const char *at = patterns; *at; at += strcspn(at, "\n"), at += *at != '\0') {
        size_t len = strcspn(at, "\r\n");
        while (len > 0 && at[len - 1] == ' ')
            len--;
        bool negated = *at == '!';
        if (len == 0 || *at == '#')
            continue;
        autofree char *line = xstrndup(at + negated, len - negated);
        const char *pattern = line + (*line == '/');
        while (starts_with(pattern, "**/"))
            pattern += strlen("**/");
        if (glob_match_name(pattern, name, false))
            *ignored = !negated;
    }
}
