#include "host/git/untracked.h"

#include "host/settings/dirs.h"
#include "host/settings/record.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/file.h>

enum {
    MOST_RECORD_BYTES = 1 << 30,
    WORTH_CLEARING = 64 << 10,
};

static const char record_name[] = "untracked-git-targets.v1";

/* A line starts with a directory, or with one and a star. One that had to be escaped stays. */
static bool is_live(const char *line)
{
    const char *end = strstr(line, ": ");
    if (!end || strstr(end + 1, ": ") || strchr(line, '\\'))
        return end;
    autofree char *place = xstrndup(line, (size_t)(end - line));
    if (ends_with(place, "/*") || ends_with(place, "/.git"))
        *strrchr(place, '/') = '\0';
    return !*place || access(place, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

/* What another run appends meanwhile goes to the old file, and is carried over. */
static void clear_dead(const char *path, int fd, struct strv *lines, size_t old_len)
{
    autostrv struct strv all = *lines;
    autobuf struct buf text = {0};
    *lines = (struct strv){0};
    strv_sort_unique(&all);
    for_each_string (line, &all) {
        if (!is_live(*line))
            continue;
        strv_add(lines, *line);
        buf_printf(&text, "%s\n", *line);
    }
    struct error ignored;
    autobuf struct buf late = {0};
    if (text.len < old_len && settings_may_keep(path) && flock(fd, LOCK_EX | LOCK_NB) == 0 &&
        replace_file(path, text.data, text.len, 0600, &ignored) == 0 &&
        read_all(fd, MOST_RECORD_BYTES, &late) == 0 && late.len > 0)
        (void)!record_append(path, &late, &ignored);
}

int untracked_read(struct strv *lines, struct error *err)
{
    autofree char *path = settings_state_path(record_name);
    autobuf struct buf text = {0};
    autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    /* Where bawn can keep no state, the run that finds a target says so. */
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return 0;
    if (fd < 0 || read_all(fd, MOST_RECORD_BYTES, &text) < 0)
        return fail_errno(err, "cannot read %s", path);
    strv_split(lines, buf_text(&text), "\n");
    if (text.len > WORTH_CLEARING)
        clear_dead(path, fd, lines, text.len);
    return 0;
}

int untracked_record(const struct strv *lines, struct error *err)
{
    autofree char *path = settings_state_path(record_name);
    autobuf struct buf text = {0};
    for_each_string (line, lines)
        buf_printf(&text, "%s\n", *line);
    if (text.len > 0 && record_append(path, &text, err) < 0)
        return fail_within(err,
                           "later runs will not know that a git hook or include was untracked");
    return 0;
}
