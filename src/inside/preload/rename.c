/* Preloaded under gVisor, where no guard can rename a staged directory for the command. */
#include "lib/base/move_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Opens the directory that holds the path, and leaves the last name in `room`. */
static int open_parent(int directory, const char *path, char room[PATH_MAX], const char **name)
{
    size_t len = strnlen(path, PATH_MAX - 1);
    while (len > 1 && path[len - 1] == '/')
        len--;
    memcpy(room, path, len);
    room[len] = '\0';
    char *slash = strrchr(room, '/');
    *name = slash ? slash + 1 : room;
    if (slash)
        *slash = '\0';
    const char *parent = !slash ? "." : slash == room ? "/" : room;
    return openat(directory, parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

__attribute__((noinline)) static int move(int from_directory, const char *from, int to_directory,
                                          const char *to, unsigned flags)
{
    char rooms[2][PATH_MAX];
    int from_parent = open_parent(from_directory, from, rooms[0], &from);
    int to_parent = open_parent(to_directory, to, rooms[1], &to);
    int result = stage_move_directory(from_parent, from, to_parent, to, flags);
    int code = errno;
    (void)close(from_parent);
    (void)close(to_parent);
    errno = code;
    return result;
}

/* NOLINTBEGIN(readability-inconsistent-*): glibc's names are reserved ones */
int renameat2(int from_directory, const char *from, int to_directory, const char *to,
              unsigned flags)
{
    if (syscall(SYS_renameat2, from_directory, from, to_directory, to, flags) == 0)
        return 0;
    return errno == EXDEV ? move(from_directory, from, to_directory, to, flags) : -1;
}

int renameat(int from_directory, const char *from, int to_directory, const char *to)
{
    return renameat2(from_directory, from, to_directory, to, 0);
}

int rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}
/* NOLINTEND(readability-inconsistent-*) */
