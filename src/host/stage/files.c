#include "host/stage/files.h"

#include "lib/base/hash.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>

enum {
    COMPARE_STEP = 32768,
    MOST_DIGESTED_BYTES = 32 << 20,
};

int identify(int directory, const char *name, struct identity *identity)
{
    *identity = (struct identity){0};
    if (directory < 0)
        return 0;
    struct stat info;
    if (fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    *identity = (struct identity){
        .mode = info.st_mode,
        .inode = info.st_ino,
        .size = (uint64_t)info.st_size,
        .modified = nanoseconds(info.st_mtim),
        .changed = nanoseconds(info.st_ctim),
    };
    return 0;
}

bool same_identity(const struct identity *left, const struct identity *right)
{
    if (S_ISDIR(left->mode) && S_ISDIR(right->mode))
        return left->inode == right->inode;
    return left->mode == right->mode && left->inode == right->inode && left->size == right->size &&
           left->modified == right->modified;
}

mode_t plain_mode(uint64_t mode)
{
    return (mode_t)mode & (S_IFMT | ACCESSPERMS | (S_ISDIR(mode) ? S_ISVTX : 0));
}

bool path_is_selected(const char *path, const struct strv *paths)
{
    return paths->count == 0 || text_match(path, path_within, (const char *const *)paths->items);
}

int open_below(int directory, const char *path, int flags)
{
    return open_without_links(directory, path, flags | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
                              RESOLVE_BENEATH);
}

int open_parent(int directory, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    autofree char *parent = slash ? xstrndup(path, (size_t)(slash - path)) : xstrdup(".");
    return open_below(directory, parent, O_PATH | O_DIRECTORY);
}

int open_regular(int directory, const char *path)
{
    autoclose int fd = open_below(directory, path, O_RDONLY);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    if (S_ISREG(info.st_mode))
        return steal_fd(&fd);
    errno = EINVAL;
    return -1;
}

int create_private(int directory, const char *name)
{
    return openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

int read_content(int directory, const char *path, uint64_t mode, size_t limit, struct buf *out)
{
    if (!S_ISLNK(mode)) {
        autoclose int fd = open_regular(directory, path);
        return fd < 0 ? -1 : read_all(fd, limit, out);
    }
    const char *name = NULL;
    autoclose int parent = open_parent(directory, path, &name);
    ssize_t len = parent < 0 ? -1 : readlinkat(parent, name, buf_reserve(out, PATH_MAX), PATH_MAX);
    if (len < 0)
        return -1;
    buf_commit(out, (size_t)len);
    return 0;
}

static int same_link(int left, const char *left_path, int right, const char *right_path)
{
    autobuf struct buf left_text = {0};
    autobuf struct buf right_text = {0};
    if (read_content(left, left_path, S_IFLNK, PATH_MAX, &left_text) < 0 ||
        read_content(right, right_path, S_IFLNK, PATH_MAX, &right_text) < 0)
        return -1;
    return streq(buf_text(&left_text), buf_text(&right_text));
}

/* Where the next data is at or after `offset`; past a final hole, the end of the file. */
static off_t next_data(int fd, off_t offset)
{
    off_t found = lseek(fd, offset, SEEK_DATA);
    if (found < 0 && errno == ENXIO)
        found = lseek(fd, 0, SEEK_END);
    return found < offset ? offset : found;
}

int same_content(int left, const char *left_path, int right, const char *right_path, uint64_t mode)
{
    if (S_ISLNK(mode))
        return same_link(left, left_path, right, right_path);
    autoclose int left_file = open_regular(left, left_path);
    autoclose int right_file = left_file < 0 ? -1 : open_regular(right, right_path);
    if (right_file < 0)
        return -1;
    char left_bytes[COMPARE_STEP];
    char right_bytes[COMPARE_STEP];
    for (off_t offset = 0;;) {
        ssize_t left_len = pread(left_file, left_bytes, sizeof left_bytes, offset);
        ssize_t right_len = pread(right_file, right_bytes, sizeof right_bytes, offset);
        if (left_len < 0 || right_len < 0)
            return -1;
        if (left_len != right_len || memcmp(left_bytes, right_bytes, (size_t)left_len) != 0)
            return 0;
        if (left_len == 0)
            return 1;
        offset += left_len;
        /* Skips the holes that both have, since a sparse file can be of any size. */
        if (left_bytes[left_len - 1] == 0) {
            off_t left_next = next_data(left_file, offset);
            off_t right_next = next_data(right_file, offset);
            offset = left_next < right_next ? left_next : right_next;
        }
    }
}

uint64_t digest_file(int directory, const char *name, const struct identity *file)
{
    autobuf struct buf content = {0};
    if (file->size > MOST_DIGESTED_BYTES || !mode_has_content(file->mode) ||
        read_content(directory, name, file->mode, MOST_DIGESTED_BYTES, &content) < 0)
        return 0;
    uint64_t digest = hash_bytes(HASH_START, content.data, content.len);
    return digest ? digest : 1;
}

int rename_to_free_name(int from_parent, const char *from, int to_parent, const char *to)
{
    if (renameat2(from_parent, from, to_parent, to, RENAME_NOREPLACE) == 0)
        return 0;
    /* Network filesystems take no flags. */
    struct identity present;
    if (errno != EINVAL || identify(to_parent, to, &present) < 0)
        return -1;
    errno = EEXIST;
    return present.mode ? -1 : renameat(from_parent, from, to_parent, to);
}
