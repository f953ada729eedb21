#include "settings/gitfiles.h"

#include "base/mem.h"
#include "base/text.h"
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

static char *config_value(const char *at)
{
    struct buf value = {0};
    size_t kept = 0;
    bool quoted = false;
    for (at += strspn(at, " \t"); *at && *at != '\n' && (quoted || !strchr("#;", *at)); at++) {
        if (*at == '"') {
            quoted = !quoted;
            continue;
        }
        at += at[0] == '\\' && at[1];
        buf_add_char(&value, *at);
        if (quoted || !strchr(" \t\r", *at))
            kept = value.len;
    }
    buf_truncate(&value, kept);
    return buf_take(&value);
}

char *git_core_value(const char *file, const char *name)
{
    autobuf struct buf text = {0};
    if (!read_regular(file, GIT_TEXT_MOST_BYTES, &text))
        return NULL;
    char *value = NULL;
    bool in_core = false;
    size_t len = strlen(name);
    for (const char *at = buf_text(&text); *at; at += strcspn(at, "\n")) {
        at += strspn(at, " \t\r\n");
        if (*at == '[')
            in_core = strncasecmp(at, "[core]", strlen("[core]")) == 0;
        if (!in_core || strncasecmp(at, name, len) != 0)
            continue;
        const char *equals = at + len + strspn(at + len, " \t");
        if (*equals == '=') {
            free(value);
            value = config_value(equals + 1);
        }
    }
    return value;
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

bool git_index_lists(const struct buf *index, const char *name)
{
    /* An entry ends in its name's length and its name, whichever hash the repository uses. */
    autobuf struct buf entry = {0};
    buf_add(&entry, (const uint8_t[]){0, (uint8_t)strlen(name)}, 2);
    buf_add(&entry, name, strlen(name) + 1);
    return starts_with(buf_text(index), "DIRC") &&
           memmem(index->data, index->len, entry.data, entry.len);
}
