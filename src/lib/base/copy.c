#include "lib/base/copy.h"

#include "lib/base/mem.h"

#include <limits.h>
#include <linux/fs.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

int copy_bytes(int from, int to)
{
    if (ioctl(to, FICLONE, from) == 0)
        return 0;
    ssize_t sent = 1;
    while (sent > 0)
        sent = sendfile(to, from, NULL, INT_MAX);
    return (int)sent;
}

static void copy_attributes(int from, int to)
{
    if (flistxattr(from, NULL, 0) <= 0)
        return;
    autofree char *names = xmalloc(XATTR_LIST_MAX);
    autofree char *value = xmalloc(XATTR_SIZE_MAX);
    ssize_t len = flistxattr(from, names, XATTR_LIST_MAX);
    for (const char *name = names; name < names + (len > 0 ? len : 0); name += strlen(name) + 1) {
        ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (size >= 0)
            (void)fsetxattr(to, name, value, (size_t)size, 0);
    }
}

int copy_whole(int from, int to)
{
    struct stat status;
    copy_attributes(from, to);
    if (fstat(from, &status) < 0 || copy_bytes(from, to) < 0 ||
        fchmod(to, status.st_mode & ACCESSPERMS) < 0)
        return -1;
    return futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
}
