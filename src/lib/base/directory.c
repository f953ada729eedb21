#include "lib/base/directory.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>

enum {
    REMOVE_DEPTH = 32,
};

const struct dirent *directory_next(DIR *stream)
{
    const struct dirent *entry = NULL;
    do {
        errno = 0;
        entry = readdir(stream);
    } while (entry && (streq(entry->d_name, ".") || streq(entry->d_name, "..")));
    return entry;
}

void directory_close(DIR **stream)
{
    if (*stream)
        (void)closedir(steal(*stream));
}

int list_names(int directory, const char *path, struct strv *names)
{
    int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        close_fd(&fd);
        return -1;
    }
    for (const struct dirent *entry; (entry = directory_next(stream));)
        strv_add(names, entry->d_name);
    int code = errno;
    (void)closedir(stream);
    strv_sort_unique(names);
    errno = code;
    return code ? -1 : 0;
}

char *nearest_directory(const char *path, struct stat *status)
{
    char *directory = xstrdup(path);
    while ((stat(directory, status) < 0 || !S_ISDIR(status->st_mode)) && !streq(directory, "/")) {
        autofree char *missing = directory;
        directory = path_parent(missing);
    }
    return directory;
}

/* What lies too deep is moved up into `top`, under its inode number, for a later round. */
static int remove_entry(int top, int directory, const char *name, int depth)
{
    if (unlinkat(directory, name, 0) == 0 || errno == ENOENT)
        return 0;
    autoclose int fd = openat(directory, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return -1;
    if ((info.st_mode & S_IRWXU) != S_IRWXU && chmod(fd_path(fd).text, S_IRWXU) < 0)
        return -1;
    if (depth == REMOVE_DEPTH) {
        autofree char *lifted =
            xasprintf(".deep-%jx-%jx", (uintmax_t)info.st_ino, (uintmax_t)info.st_ctim.tv_nsec);
        return renameat(directory, name, top, lifted);
    }
    for (;;) {
        autostrv struct strv names = {0};
        if (list_names(fd, ".", &names) < 0)
            return -1;
        for_each_string (child, &names)
            if (remove_entry(depth ? top : fd, fd, *child, depth + 1) < 0)
                return -1;
        if (unlinkat(directory, name, AT_REMOVEDIR) == 0)
            return 0;
        if (errno != ENOTEMPTY || depth > 0 || names.count == 0)
            return -1;
    }
}

int remove_tree(int directory, const char *name)
{
    return remove_entry(-1, directory, name, 0);
}

uint64_t directory_bytes(const char *path)
{
    uint64_t bytes = 0;
    FTS *tree =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_DP && entry->fts_info != FTS_NS && entry->fts_info != FTS_ERR)
            bytes += (uint64_t)entry->fts_statp->st_blocks * S_BLKSIZE;
    }
    if (tree)
        (void)fts_close(tree);
    return bytes;
}
