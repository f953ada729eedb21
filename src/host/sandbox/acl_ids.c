#include "host/sandbox/acl_ids.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/xattr.h>

void acl_answer(const struct msg *msg)
{
    static const char *const names[] = {"system.posix_acl_access", "system.posix_acl_default"};
    if (msg->fd_count != 3 || msg->body.len < 2)
        return;
    const char *wanted = msg->body.data + 2;
    size_t size = msg->body.len - 2;
    autofree char *list = xmalloc(size + 1);
    if (getxattr(fd_path(msg->fds[1]).text, names[msg->body.data[0] != 0], list, size) !=
        (ssize_t)size)
        return;
    const size_t entry = sizeof(struct posix_acl_xattr_entry);
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + entry <= size; at += entry)
        memcpy(list + at, wanted + at, offsetof(struct posix_acl_xattr_entry, e_id));
    int code = setxattr(fd_path(msg->fds[2]).text, names[msg->body.data[1] != 0], list, size, 0) < 0
                   ? errno
                   : 0;
    (void)send(msg->fds[0], &code, sizeof code, MSG_NOSIGNAL | MSG_DONTWAIT);
}
