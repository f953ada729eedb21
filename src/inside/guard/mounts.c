#include "inside/guard/mounts.h"

#include "inside/guard/place.h"
#include "lib/base/mem.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

/* Opens the longest part of the path that exists in the sandbox. */
static int open_nearest(const char *path)
{
    autofree char *part = xstrdup(path);
    for (;;) {
        int fd = place_open_plain(AT_FDCWD, part[0] ? part : "/", O_NOFOLLOW);
        char *slash = strrchr(part, '/');
        if (fd >= 0 || !slash)
            return fd;
        *slash = '\0';
    }
}

static enum mount_kind examine(uint64_t id, const char *path)
{
    autoclose int fd = path[0] == '/' ? open_nearest(path) : -1;
    struct statx status;
    struct statfs filesystem;
    if (fd < 0 || place_status(fd, &status) < 0 || status.stx_mnt_id != id ||
        fstatfs(fd, &filesystem) < 0)
        return MOUNT_FOREIGN;
    if (filesystem.f_type == PROC_SUPER_MAGIC)
        return MOUNT_PROC;
    return filesystem.f_type == DEVPTS_SUPER_MAGIC ? MOUNT_TERMINALS : MOUNT_TREE;
}

enum mount_kind mounts_kind(struct mounts *known, uint64_t id, const char *path)
{
    for (size_t i = 0; i < MOUNT_SLOTS; i++)
        if (known->slots[i].id == id && known->slots[i].kind != MOUNT_FOREIGN)
            return known->slots[i].kind;
    enum mount_kind kind = examine(id, path);
    if (kind != MOUNT_FOREIGN) {
        known->slots[known->next].id = id;
        known->slots[known->next].kind = kind;
        known->next = (known->next + 1) % MOUNT_SLOTS;
    }
    return kind;
}
