#include "settings/untracked.h"

#include "base/io.h"
#include "base/mem.h"
#include "settings/dirs.h"
#include "settings/record.h"

#include <fcntl.h>

enum {
    MOST_RECORD_BYTES = 16 << 20,
};

static const char record_name[] = "untracked-git-targets.v1";

int untracked_read(struct strv *lines, struct error *err)
{
    autofree char *path = settings_state_path(record_name);
    autobuf struct buf text = {0};
    /* Where bawn can keep no state, the run that finds a target says so. */
    if (read_file(AT_FDCWD, path, MOST_RECORD_BYTES, &text, err) < 0)
        return err->code == ENOENT || err->code == ENOTDIR || err->code == EACCES ? 0 : -1;
    strv_split(lines, buf_text(&text), "\n");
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
