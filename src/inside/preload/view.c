/* Preloaded on the landlock boundary. Reads are trapped there too, and are retried as in retry.c.
 * This enforces nothing.
 *
 * The C library's headers for these functions are left out, since they rename some. */
#include "inside/preload/real_path.h"
#include "inside/preload/retried.h"

#include <linux/limits.h>
#include <linux/stat.h>
#include <stdarg.h>

void *fdopendir(int fd);
char *strdup(const char *text);
char *strstr(const char *text, const char *part);
/* glibc's dlsym() may give an old realpath(), and musl lacks this. */
char *__realpath_chk(const char *path, char *resolved, unsigned long size) /* NOLINT */
    __attribute__((weak));

int inotify_add_watch(int fd, const char *path, unsigned mask);
int openat(int at, const char *path, int flags, ...);
int open(const char *path, int flags, ...);
void *opendir(const char *path);
char *realpath(const char *path, char *resolved);

const char *really(const char *path, char *room)
{
    int before = errno;
    long len = 0;
    while ((len = syscall(SYS_readlinkat, REAL_PATH_QUESTION, path, room, PATH_MAX)) < 0 &&
           errno == EINTR)
        continue;
    errno = before;
    return len > 0 ? room : path;
}

int inotify_add_watch(int fd, const char *path, unsigned mask)
{
    char room[PATH_MAX];
    return (int)syscall(SYS_inotify_add_watch, fd, really(path, room), mask);
}

/* A signal does end the wait for a FIFO's other end. */
static int open_again(int at, const char *path, int flags, va_list rest)
{
    unsigned mode =
        (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, unsigned) : 0;
    int before = errno;
    for (struct statx status;; errno = before) {
        long fd = syscall(SYS_openat, at, path, flags, mode);
        if (fd >= 0 || errno != EINTR)
            return (int)fd;
        if (syscall(SYS_statx, at, path, 0, STATX_TYPE, &status) == 0 &&
            (status.stx_mode & 0170000) == 0010000) {
            errno = EINTR;
            return -1;
        }
    }
}

int openat(int at, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_again(at, path, flags, rest);
    va_end(rest);
    return fd;
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_again(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

void *opendir(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? 0 : fdopendir(fd);
}

static char *realpath_of_libc(const char *path, char *resolved)
{
    if (__realpath_chk)
        return __realpath_chk(path, resolved, PATH_MAX);
    return ((__typeof__(realpath) *)of_libc("realpath"))(path, resolved);
}

/* The C library makes a trapped call for each name, and a compiler asks about each header. */
char *realpath(const char *path, char *resolved)
{
    int before = errno;
    int is_clean = path && path[0] == '/' && !strstr(path, "/.") && !strstr(path, "//") &&
                   path[__builtin_strlen(path) - 1] != '/';
    long answer = is_clean ? syscall(SYS_readlinkat, NO_LINKS_QUESTION, path, &(char){0}, 1) : 1;
    if (answer > 0 || (answer < 0 && errno != ENOENT)) {
        errno = before;
        return realpath_of_libc(path, resolved);
    }
    if (resolved)
        __builtin_memmove(resolved, path, __builtin_strlen(path) + 1);
    return answer < 0 ? 0 : resolved ? resolved : strdup(path);
}

__typeof__(open) open64 __attribute__((alias("open")));
__typeof__(openat) openat64 __attribute__((alias("openat")));

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-*) */
RETRIED(stat, (const char *path, void *status), SYS_newfstatat, AT_FDCWD, path, status, 0)
RETRIED(stat64, (const char *path, void *status), SYS_newfstatat, AT_FDCWD, path, status, 0)
RETRIED(fstatat, (int at, const char *path, void *status, int flags), SYS_newfstatat, at, path,
        status, flags)
RETRIED(fstatat64, (int at, const char *path, void *status, int flags), SYS_newfstatat, at, path,
        status, flags)
RETRIED(access, (const char *path, int mode), SYS_faccessat, AT_FDCWD, path, mode)
RETRIED(socket, (int family, int type, int protocol), SYS_socket, family, type, protocol)
RETRIED(listen, (int fd, int backlog), SYS_listen, fd, backlog)
RETRIED(getsockname, (int fd, void *address, unsigned *len), SYS_getsockname, fd, address, len)
RETRIED(kill, (int process, int number), SYS_kill, process, number)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-*) */
