#include "settings/gitfiles.h"

#include "base/mem.h"
#include "base/text.h"
#include "policy/git_config.h"
#include "policy/glob.h"

#include <fcntl.h>
#include <sys/stat.h>

bool read_regular(const char *path, size_t limit, struct buf *out)
{
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    size_t wanted = (uint64_t)status.st_size < limit ? (size_t)status.st_size : limit;
    ssize_t got = read(fd, buf_reserve(out, wanted), wanted);
    buf_commit(out, got > 0 ? (size_t)got : 0);
    return got >= 0;
}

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
