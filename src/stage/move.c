#include "stage/move.h"

#include "base/directory.h"
#include "base/io.h"
#include "base/mem.h"
#include "stage/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

enum {
    MOST_DEPTH = 100
};

static int move_entry(int from_parent, const char *from, int to_parent, const char *to, int depth);

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static int move_entries(int source, int target, int depth)
{
    autostrv struct strv names = {0};
    if (list_names(source, ".", &names) < 0)
        return -1;
    for_each_string (name, &names)
        if (move_entry(source, *name, target, *name, depth) < 0)
            return -1;
    return 0;
}

static void restore_metadata(int directory, const struct stat *info)
{
    (void)utimensat(AT_FDCWD, fd_path(directory).text,
                    (struct timespec[]){info->st_atim, info->st_mtim}, 0);
    (void)chmod(fd_path(directory).text, info->st_mode & ALLPERMS);
}

/* Empties the directory into a new one. A copied entry can be renamed, so the way back is cheap. */
static int rebuild(int from_parent, const char *from, int to_parent, const char *to, int depth)
{
    autoclose int source = open_directory(from_parent, from);
    struct stat info;
    if (source < 0 || fstat(source, &info) < 0 || mkdirat(to_parent, to, S_IRWXU) < 0)
        return -1;
    autoclose int target = open_directory(to_parent, to);
    if ((info.st_mode & S_IRWXU) != S_IRWXU)
        (void)chmod(fd_path(source).text, (info.st_mode & ALLPERMS) | S_IRWXU);
    if (target >= 0 && move_entries(source, target, depth + 1) == 0 &&
        unlinkat(from_parent, from, AT_REMOVEDIR) == 0) {
        restore_metadata(target, &info);
        return 0;
    }
    int code = errno;
    if (target >= 0)
        (void)move_entries(target, source, depth + 1);
    (void)unlinkat(to_parent, to, AT_REMOVEDIR);
    restore_metadata(source, &info);
    errno = code;
    return -1;
}

static int move_entry(int from_parent, const char *from, int to_parent, const char *to, int depth)
{
    if (renameat(from_parent, from, to_parent, to) == 0)
        return 0;
    if (errno != EXDEV || depth == MOST_DEPTH)
        return -1;
    return rebuild(from_parent, from, to_parent, to, depth);
}

static bool on_one_overlay(int left, int right)
{
    struct statfs filesystem;
    struct statx left_info;
    struct statx right_info;
    return fstatfs(left, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC &&
           statx(left, "", AT_EMPTY_PATH, STATX_MNT_ID, &left_info) == 0 &&
           statx(right, "", AT_EMPTY_PATH, STATX_MNT_ID, &right_info) == 0 &&
           (left_info.stx_mask & STATX_MNT_ID) && left_info.stx_mnt_id == right_info.stx_mnt_id;
}

int stage_move_directory(int from_parent, const char *from, int to_parent, const char *to,
                         unsigned flags)
{
    if ((flags & ~(unsigned)RENAME_NOREPLACE) || !on_one_overlay(from_parent, to_parent)) {
        errno = EXDEV;
        return -1;
    }
    /* The kernel has made its other checks, except that a directory to replace is empty. */
    struct identity replaced;
    if (identify(to_parent, to, &replaced) < 0 ||
        (replaced.mode && unlinkat(to_parent, to, AT_REMOVEDIR) < 0))
        return -1;
    if (rebuild(from_parent, from, to_parent, to, 0) == 0)
        return 0;
    int code = errno;
    if (replaced.mode)
        (void)mkdirat(to_parent, to, replaced.mode & ALLPERMS);
    errno = code;
    return -1;
}
