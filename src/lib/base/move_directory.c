#include "lib/base/move_directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MOST_DEPTH = 200,
    LISTING_BYTES = 512,
    ATTRIBUTE_BYTES = 4096,
};

/* An entry of a directory, and the place of its copy. */
struct entry {
    int parent;
    const char *name;
    int new_parent;
    const char *new_name;
    int depth;
};

static int examine(int parent, const char *name, struct statx *info)
{
    return (int)syscall(SYS_statx, parent, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH,
                        STATX_BASIC_STATS | STATX_MNT_ID, info);
}

static bool on_one_mount(int left_parent, const char *left, int right)
{
    struct statx one;
    struct statx other;
    if (examine(left_parent, left, &one) < 0 || examine(right, "", &other) < 0)
        return false;
    return one.stx_mask & STATX_MNT_ID ? one.stx_mnt_id == other.stx_mnt_id
                                       : one.stx_dev_major == other.stx_dev_major &&
                                             one.stx_dev_minor == other.stx_dev_minor;
}

static int open_directory(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void close_keeping_errno(int fd)
{
    int code = errno;
    if (fd >= 0)
        (void)close(fd);
    errno = code;
}

static int visit_entries(struct entry entry, int (*visit)(const struct entry *entry))
{
    char listing[LISTING_BYTES] __attribute__((aligned(8)));
    long len = 0;
    while ((len = syscall(SYS_getdents64, entry.parent, listing, sizeof listing)) > 0) {
        for (long at = 0; at < len;) {
            const struct dirent64 *found = (const void *)(listing + at);
            at += found->d_reclen;
            entry.name = entry.new_name = found->d_name;
            if (strcmp(entry.name, ".") != 0 && strcmp(entry.name, "..") != 0 && visit(&entry) < 0)
                return -1;
        }
    }
    return (int)len;
}

static int remove_entry(const struct entry *entry)
{
    struct statx info;
    if (examine(entry->parent, entry->name, &info) < 0)
        return -1;
    if (!S_ISDIR(info.stx_mode))
        return unlinkat(entry->parent, entry->name, 0);
    if (~info.stx_mode & S_IRWXU)
        (void)!fchmodat(entry->parent, entry->name, S_IRWXU, 0);
    int directory = open_directory(entry->parent, entry->name);
    int result =
        directory < 0 ? -1 : visit_entries((struct entry){.parent = directory}, remove_entry);
    close_keeping_errno(directory);
    return result < 0 ? -1 : unlinkat(entry->parent, entry->name, AT_REMOVEDIR);
}

/* Not inlined, so that the recursion does not pay for the buffers. */
__attribute__((noinline)) static void copy_attributes(int from, int to)
{
    char names[ATTRIBUTE_BYTES];
    char value[ATTRIBUTE_BYTES];
    ssize_t names_len = flistxattr(from, names, sizeof names);
    for (const char *name = names; name - names < names_len; name += strlen(name) + 1) {
        ssize_t len = fgetxattr(from, name, value, sizeof value);
        if (len >= 0)
            (void)fsetxattr(to, name, value, (size_t)len, 0);
    }
}

/* gVisor links only regular files. */
__attribute__((noinline)) static int copy_symlink(const struct entry *entry)
{
    char text[PATH_MAX];
    ssize_t len = readlinkat(entry->parent, entry->name, text, sizeof text - 1);
    if (len < 0)
        return -1;
    text[len] = '\0';
    return symlinkat(text, entry->new_parent, entry->new_name);
}

static int copy_entry(const struct entry *entry);

static int copy_directory(const struct entry *entry, mode_t mode)
{
    errno = entry->depth == MOST_DEPTH ? EXDEV : EBUSY;
    if (entry->depth == MOST_DEPTH ||
        !on_one_mount(entry->parent, entry->name, entry->new_parent) ||
        mkdirat(entry->new_parent, entry->new_name, S_IRWXU) < 0)
        return -1;
    bool closed = ~mode & (S_IRUSR | S_IXUSR);
    if (closed)
        (void)!fchmodat(entry->parent, entry->name, mode | S_IRWXU, 0);
    int from = open_directory(entry->parent, entry->name);
    int to = from < 0 ? -1 : open_directory(entry->new_parent, entry->new_name);
    struct entry below = {.parent = from, .new_parent = to, .depth = entry->depth + 1};
    int result = to < 0 ? -1 : visit_entries(below, copy_entry);
    if (result == 0) {
        copy_attributes(from, to);
        result = fchmod(to, mode);
    }
    if (closed && from >= 0)
        (void)fchmod(from, mode);
    close_keeping_errno(from);
    close_keeping_errno(to);
    return result;
}

static int copy_entry(const struct entry *entry)
{
    struct statx info;
    if (examine(entry->parent, entry->name, &info) < 0)
        return -1;
    if (!S_ISDIR(info.stx_mode) && !S_ISLNK(info.stx_mode)) {
        if (linkat(entry->parent, entry->name, entry->new_parent, entry->new_name, 0) == 0)
            return 0;
        /* It is a mount point. With EXDEV, mv would copy what covers the file. */
        if (errno == EXDEV)
            errno = EBUSY;
        if (!S_ISFIFO(info.stx_mode) ||
            syscall(SYS_mknodat, entry->new_parent, entry->new_name, info.stx_mode, 0) < 0)
            return -1;
    } else if ((S_ISLNK(info.stx_mode) ? copy_symlink(entry)
                                       : copy_directory(entry, info.stx_mode & ALLPERMS)) < 0) {
        return -1;
    }
    const struct timespec times[] = {{info.stx_atime.tv_sec, info.stx_atime.tv_nsec},
                                     {info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec}};
    (void)utimensat(entry->new_parent, entry->new_name, times, AT_SYMLINK_NOFOLLOW);
    return 0;
}

int stage_move_directory(int from_parent, const char *from, int to_parent, const char *to,
                         unsigned flags)
{
    struct statx info;
    if ((flags & ~(unsigned)RENAME_NOREPLACE) || !on_one_mount(from_parent, "", to_parent) ||
        examine(from_parent, from, &info) < 0 || !S_ISDIR(info.stx_mode)) {
        errno = EXDEV;
        return -1;
    }
    char name[sizeof MOVE_PREFIX + 2 * sizeof info.stx_ino] = MOVE_PREFIX;
    for (size_t i = 0; i < 2 * sizeof info.stx_ino; i++)
        name[sizeof MOVE_PREFIX - 1 + i] = (char)('a' + (info.stx_ino >> 4 * i & 0xf));
    const struct entry source = {from_parent, from, to_parent, name, 0};
    const struct entry copy = {.parent = to_parent, .name = name};
    (void)remove_entry(&copy);
    /* The kernel has made its other checks, except that a directory to replace is empty. */
    if (copy_entry(&source) == 0 &&
        syscall(SYS_renameat2, to_parent, name, to_parent, to, flags) == 0)
        return remove_entry(&source);
    int code = errno;
    (void)remove_entry(&copy);
    errno = code;
    return -1;
}
