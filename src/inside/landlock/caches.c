#include "inside/landlock/caches.h"

#include "lib/base/copy.h"
#include "lib/base/cursor.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum {
    MOST_RECORD_BYTES = 64 << 20,
};

static bool copy_file(int from_directory, int to_directory, const char *name)
{
    autoclose int from =
        openat(from_directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    autoclose int to =
        from < 0 ? -1 : openat(to_directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    return to >= 0 && copy_whole(from, to) == 0 &&
           linkat(AT_FDCWD, fd_path(to).text, to_directory, name, AT_SYMLINK_FOLLOW) == 0;
}

static void add_entry(struct buf *record, const struct stat *own, const char *name)
{
    buf_printf(record, "%jx %" PRIx64 " %s", (uintmax_t)own->st_ino, nanoseconds(own->st_mtim),
               name);
    buf_add_char(record, '\0');
}

/* Removes the files of the record that the host no longer has so, and lists the others anew. */
static void follow_host(int from, int to, const struct buf *before, struct buf *record)
{
    struct cursor rest = cursor_over(before->data, before->len);
    for (struct cursor entry; cursor_until(&rest, '\0', &entry);) {
        char *name = NULL;
        uint64_t inode = strtoull((const char *)entry.at, &name, 16);
        uint64_t time = strtoull(name, &name, 16);
        struct stat own;
        struct stat hosts;
        if (*name++ != ' ' || strchr(name, '/') ||
            fstatat(to, name, &own, AT_SYMLINK_NOFOLLOW) < 0 || own.st_ino != inode)
            continue;
        bool exists = fstatat(from, name, &hosts, AT_SYMLINK_NOFOLLOW) == 0;
        bool is_linked = exists && hosts.st_dev == own.st_dev && hosts.st_ino == inode;
        if (!is_linked && nanoseconds(own.st_mtim) != time)
            continue;
        if (is_linked || (exists && hosts.st_dev != own.st_dev && hosts.st_size == own.st_size &&
                          nanoseconds(hosts.st_mtim) == time))
            add_entry(record, &own, name);
        else
            (void)unlinkat(to, name, 0);
    }
}

static void bring(int from, int to, const char *name, struct buf *record)
{
    struct stat status;
    char text[PATH_MAX] = "";
    if (fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
        fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (S_ISDIR(status.st_mode))
        (void)mkdirat(to, name, (status.st_mode & ACCESSPERMS) | S_IRWXU);
    else if (S_ISLNK(status.st_mode) && readlinkat(from, name, text, sizeof text - 1) > 0)
        (void)!symlinkat(text, to, name);
    else if (S_ISREG(status.st_mode) && (linkat(from, name, to, name, 0) == 0 ||
                                         (errno != EEXIST && copy_file(from, to, name) &&
                                          fstatat(to, name, &status, AT_SYMLINK_NOFOLLOW) == 0)))
        add_entry(record, &status, name);
}

/* Returns whether the host has the directory. */
static bool fill(const struct caches *caches, const char *hosts, const char *own)
{
    const json_t *known = json_object_get(caches->filled, hosts);
    if (known)
        return json_is_true(known);
    autoclose int from = open_without_links(AT_FDCWD, hosts, O_PATH | O_DIRECTORY, 0);
    if (from < 0)
        return false;
    autoclose int to = open_without_links(AT_FDCWD, own, O_PATH | O_DIRECTORY, 0);
    autostrv struct strv names = {0};
    (void)json_object_set_new_nocheck(caches->filled, hosts, json_boolean(to >= 0));
    if (to < 0 || list_names(from, ".", &names) < 0)
        return false;
    autofree char *path = xasprintf("%s/%016" PRIx64, caches->records, text_digest(0, hosts));
    autobuf struct buf before = {0};
    autobuf struct buf record = {0};
    if (read_regular(path, MOST_RECORD_BYTES, &before))
        follow_host(from, to, &before, &record);
    for_each_string (name, &names)
        bring(from, to, *name, &record);
    if (record.len != before.len || memcmp(buf_text(&record), buf_text(&before), record.len) != 0) {
        (void)mkdir(caches->records, S_IRWXU);
        autoclose int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
        (void)!write_all(fd, buf_text(&record), record.len);
    }
    return true;
}

void caches_fill_way(const struct caches *caches, const char *hosts, const char *own,
                     const char *below)
{
    for (const char *end = below;; end = strchrnul(end + 1, '/')) {
        int len = (int)(end - below);
        autofree char *from = xasprintf("%s/%.*s", hosts, len, below);
        autofree char *to = xasprintf("%s/%.*s", own, len, below);
        if (!fill(caches, from, to) || !*end)
            return;
    }
}
