#include "inside/guard/acl.h"

#include "inside/guard/place.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/protocol/msg.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

enum {
    MOST_DESCRIPTORS = 64,
};

static const char *const list_names[] = {"system.posix_acl_access", "system.posix_acl_default"};

/* Whether the named users and groups are the same. The rest follows the mode. */
static bool names_the_same(int file, const char *list, const char *value, size_t size)
{
    autofree char *other = xmalloc(size + 1);
    if (file < 0 || getxattr(fd_path(file).text, list, other, size + 1) != (ssize_t)size)
        return false;
    struct posix_acl_xattr_entry left;
    struct posix_acl_xattr_entry right;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof left <= size;
         at += sizeof left) {
        memcpy(&left, value + at, sizeof left);
        memcpy(&right, other + at, sizeof right);
        if (left.e_tag != right.e_tag || left.e_id != right.e_id ||
            ((le16toh(left.e_tag) & (ACL_USER | ACL_GROUP)) && left.e_perm != right.e_perm))
            return false;
    }
    return true;
}

static bool copy_from(const struct call *call, int model, int target, const char *name,
                      const char *value, size_t size)
{
    for (size_t i = 0; i < ARRAY_LEN(list_names); i++) {
        int ends[2];
        if (!names_the_same(model, list_names[i], value, size) || msg_pair(ends) < 0)
            continue;
        autoclose int answers = ends[0];
        autobuf struct buf body = {0};
        buf_add(&body, (char[]){(char)i, streq(name, list_names[1])}, 2);
        buf_add(&body, value, size);
        int sent = msg_send_fds(call->guard->config.events, MSG_ACL, body.data, body.len,
                                (int[]){ends[1], model, target}, 3);
        close_fd(&ends[1]);
        int code = EINVAL;
        return sent == 0 && read(answers, &code, sizeof code) == sizeof code && code == 0;
    }
    return false;
}

bool acl_copy_unmapped(const struct call *call, int target, const char *path, const char *name,
                       const char *value, size_t size)
{
    if (!streq(name, list_names[0]) && !streq(name, list_names[1]))
        return false;
    /* A program that copies a file still has it open. */
    for (int number = MOST_DESCRIPTORS; number > STDERR_FILENO; number--) {
        autoclose int model = caller_descriptor(call, number);
        if (copy_from(call, model, target, name, value, size))
            return true;
    }
    autofree char *above = path_parent(path);
    autoclose int parent = place_open_plain(AT_FDCWD, above, 0);
    return copy_from(call, target, target, name, value, size) ||
           copy_from(call, parent, target, name, value, size);
}
