/* Preloaded on the landlock boundary. Reads are trapped there, and are retried
 * as in retry.c. This enforces nothing.
 *
 * The C library's headers for these functions are left out, since they rename some. */
#include "inside/preload/real_path.h"
#include "inside/preload/retried.h"
#include "lib/confine/filter.h"

#include <linux/limits.h>
#include <linux/stat.h>
#include <stdarg.h>
#include <string.h>

int inotify_add_watch(int fd, const char *path, unsigned mask);
int openat(int at, const char *path, int flags, ...);
int open(const char *path, int flags, ...);
void *opendir(const char *path);
char *realpath(const char *path, char *resolved);
int fstatat(int at, const char *path, void *status, int flags);
int stat(const char *path, void *status);
int access(const char *path, int mode);
void *fdopendir(int fd);
/* glibc's dlsym() may give an old realpath(), and musl lacks this. */
char *__realpath_chk(const char *path, char *resolved, unsigned long size) /* NOLINT */
    __attribute__((weak));

enum {
    MAY_EXECUTE = 1, /* X_OK */
};

const char *really(const char *path, char *room)
{
    int before = errno;
    int len = host_lookup(AT_FDCWD, path, true, room) == HOST_HAS
                  ? 0
                  : retried(SYS_readlinkat, REAL_PATH_QUESTION, path, room, PATH_MAX);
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
    char real[LOOKUP_BYTES];
    enum host_lookup found = flags & (O_CREAT | O_ACCMODE)
                                 ? HOST_UNSURE
                                 : host_lookup(at, path, !(flags & O_NOFOLLOW), real);
    if (found == HOST_LACKS)
        return -1;
    path = found == HOST_HAS ? real : path; /* the guard is quickest with a real path */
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

/* The C library makes a trapped call for each name, and a compiler asks about each header. */
char *realpath(const char *path, char *resolved)
{
    char real[LOOKUP_BYTES];
    enum host_lookup found = host_lookup(AT_FDCWD, path, true, real);
    if (found == HOST_LACKS)
        return 0;
    if (found == HOST_HAS)
        return resolved ? memcpy(resolved, real, strlen(real) + 1) : strdup(real);
    if (__realpath_chk)
        return __realpath_chk(path, resolved, PATH_MAX);
    return ((__typeof__(realpath) *)of_libc("realpath"))(path, resolved);
}

/* The guard hears of a path's status only from the current directory. */
static int base_of(int at, const char *path)
{
    return path && path[0] == '/' ? AT_FDCWD : at;
}

int fstatat(int at, const char *path, void *status, int flags)
{
    at = base_of(at, path);
    char real[LOOKUP_BYTES];
    enum host_lookup found =
        at == AT_FDCWD ? host_lookup(at, path, !(flags & AT_SYMLINK_NOFOLLOW), real) : HOST_UNSURE;
    if (found == HOST_UNSURE)
        return retried(SYS_newfstatat, at, path, status, flags);
    return found == HOST_LACKS ? -1 : retried(SYS_newfstatat, NO_DIRECTORY, real, status, flags);
}

int stat(const char *path, void *status)
{
    return fstatat(AT_FDCWD, path, status, 0);
}

int access(const char *path, int mode)
{
    char real[LOOKUP_BYTES];
    enum host_lookup found = host_lookup(AT_FDCWD, path, true, real);
    if (found != HOST_HAS)
        return found == HOST_LACKS ? -1 : retried(SYS_faccessat, AT_FDCWD, path, mode);
    if (mode == 0)
        return 0;
    /* Only the guard knows what is read-only, or has been hidden since the start. */
    long at = mode == MAY_EXECUTE ? KERNEL_ANSWERS : AT_FDCWD;
    return retried(SYS_faccessat, at, real, mode);
}

__typeof__(stat) stat64 __attribute__((alias("stat")));
__typeof__(fstatat) fstatat64 __attribute__((alias("fstatat")));
__typeof__(open) open64 __attribute__((alias("open")));
__typeof__(openat) openat64 __attribute__((alias("openat")));

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-*) */
RETRIED(readlink, (const char *path, char *text, long size), SYS_readlinkat, AT_FDCWD, path, text,
        size)
RETRIED(readlinkat, (int at, const char *path, char *text, long size), SYS_readlinkat, at, path,
        text, size)
RETRIED(faccessat, (int at, const char *path, int mode, int flags),
        flags ? SYS_faccessat2 : SYS_faccessat, at, path, mode, flags)
RETRIED(statx, (int at, const char *path, int flags, unsigned mask, void *status), SYS_statx,
        base_of(at, path), path, flags, mask, status)
RETRIED(statfs, (const char *path, void *status), SYS_statfs, path, status)
RETRIED(statfs64, (const char *path, void *status), SYS_statfs, path, status)
RETRIED(getxattr, (const char *path, const char *name, void *value, long size), SYS_getxattr, path,
        name, value, size)
RETRIED(lgetxattr, (const char *path, const char *name, void *value, long size), SYS_lgetxattr,
        path, name, value, size)
RETRIED(listxattr, (const char *path, char *names, long size), SYS_listxattr, path, names, size)
RETRIED(llistxattr, (const char *path, char *names, long size), SYS_llistxattr, path, names, size)
RETRIED(kill, (int process, int number), SYS_kill, process, number)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-*) */
