#include "inside/landlock/caches.h"

#include "lib/base/copy.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

static void copy_file(int from_directory, int to_directory, const char *name)
{
    autoclose int from =
        openat(from_directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    autoclose int to =
        from < 0 ? -1 : openat(to_directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (to >= 0 && copy_whole(from, to) == 0)
        (void)!linkat(AT_FDCWD, fd_path(to).text, to_directory, name, AT_SYMLINK_FOLLOW);
}

static void bring(int from, int to, const char *name)
{
    struct stat status;
    char text[PATH_MAX] = "";
    struct stat own;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (fstatat(to, name, &own, AT_SYMLINK_NOFOLLOW) == 0 &&
        (!S_ISREG(own.st_mode) || !S_ISREG(status.st_mode) ||
         nanoseconds(status.st_mtim) <= nanoseconds(own.st_mtim) || unlinkat(to, name, 0) < 0))
        return;
    if (S_ISDIR(status.st_mode))
        (void)mkdirat(to, name, (status.st_mode & ACCESSPERMS) | S_IRWXU);
    else if (S_ISLNK(status.st_mode) && readlinkat(from, name, text, sizeof text - 1) > 0)
        (void)!symlinkat(text, to, name);
    else if (S_ISREG(status.st_mode) && linkat(from, name, to, name, 0) < 0 && errno != EEXIST)
        copy_file(from, to, name);
}

/* Returns whether the host has the directory. */
static bool fill(json_t *filled, const char *hosts, const char *own)
{
    const json_t *known = json_object_get(filled, hosts);
    if (known)
        return json_is_true(known);
    autoclose int from = open_without_links(AT_FDCWD, hosts, O_PATH | O_DIRECTORY, 0);
    if (from < 0)
        return false;
    autoclose int to = open_without_links(AT_FDCWD, own, O_PATH | O_DIRECTORY, 0);
    autostrv struct strv names = {0};
    (void)json_object_set_new_nocheck(filled, hosts, json_boolean(to >= 0));
    if (to < 0 || list_names(from, ".", &names) < 0)
        return false;
    for_each_string (name, &names)
        bring(from, to, *name);
    return true;
}

void caches_fill_way(json_t *filled, const char *hosts, const char *own, const char *below)
{
    for (const char *end = below;; end = strchrnul(end + 1, '/')) {
        int len = (int)(end - below);
        autofree char *from = xasprintf("%s/%.*s", hosts, len, below);
        autofree char *to = xasprintf("%s/%.*s", own, len, below);
        if (!fill(filled, from, to) || !*end)
            return;
    }
}
