#include "settings/record.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"

#include <fcntl.h>

int record_append(const char *path, const struct buf *bytes, struct error *err)
{
    autofree char *directory = path_parent(path);
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    /* One appending write, so that runs which start together lose nothing. */
    autoclose int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || write_all(fd, bytes->data, bytes->len) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}
