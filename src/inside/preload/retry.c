/* Preloaded wherever the guard serves the command. A signal that arrives before the guard has taken
 * a call interrupts it with EINTR, which no program expects of these. The call has then done
 * nothing, so it is made again. This enforces nothing.
 *
 * The C library's headers for these functions are left out, since they rename some. */
#include "inside/preload/retried.h"

/* NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-*) */
RETRIED(mkdir, (const char *path, unsigned mode), SYS_mkdirat, AT_FDCWD, path, mode)
RETRIED(mkdirat, (int at, const char *path, unsigned mode), SYS_mkdirat, at, path, mode)
RETRIED(rmdir, (const char *path), SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR)
RETRIED(unlink, (const char *path), SYS_unlinkat, AT_FDCWD, path, 0)
RETRIED(unlinkat, (int at, const char *path, int flags), SYS_unlinkat, at, path, flags)
RETRIED(rename, (const char *from, const char *to), SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0)
RETRIED(renameat, (int at, const char *from, int to_at, const char *to), SYS_renameat2, at, from,
        to_at, to, 0)
RETRIED(renameat2, (int at, const char *from, int to_at, const char *to, unsigned flags),
        SYS_renameat2, at, from, to_at, to, flags)
RETRIED(link, (const char *from, const char *to), SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0)
RETRIED(linkat, (int at, const char *from, int to_at, const char *to, int flags), SYS_linkat, at,
        from, to_at, to, flags)
RETRIED(symlink, (const char *text, const char *path), SYS_symlinkat, text, AT_FDCWD, path)
RETRIED(symlinkat, (const char *text, int at, const char *path), SYS_symlinkat, text, at, path)
RETRIED(chmod, (const char *path, unsigned mode), SYS_fchmodat, AT_FDCWD, path, mode)
RETRIED(fchmod, (int fd, unsigned mode), SYS_fchmod, fd, mode)
RETRIED(chown, (const char *path, unsigned user, unsigned group), SYS_fchownat, AT_FDCWD, path,
        user, group, 0)
RETRIED(lchown, (const char *path, unsigned user, unsigned group), SYS_fchownat, AT_FDCWD, path,
        user, group, AT_SYMLINK_NOFOLLOW)
RETRIED(fchown, (int fd, unsigned user, unsigned group), SYS_fchown, fd, user, group)
RETRIED(fchownat, (int at, const char *path, unsigned user, unsigned group, int flags),
        SYS_fchownat, at, path, user, group, flags)
RETRIED(truncate, (const char *path, long size), SYS_truncate, path, size)
RETRIED(truncate64, (const char *path, long size), SYS_truncate, path, size)
RETRIED(futimens, (int fd, const void *times), SYS_utimensat, fd, 0L, times, 0)
RETRIED(utimensat, (int at, const char *path, const void *times, int flags), SYS_utimensat, at,
        path, times, flags)
RETRIED(mkfifo, (const char *path, unsigned mode), SYS_mknodat, AT_FDCWD, path, mode | 0010000, 0)
RETRIED(setxattr, (const char *path, const char *name, const void *value, long size, int flags),
        SYS_setxattr, path, name, value, size, flags)
RETRIED(lsetxattr, (const char *path, const char *name, const void *value, long size, int flags),
        SYS_lsetxattr, path, name, value, size, flags)
RETRIED(fsetxattr, (int fd, const char *name, const void *value, long size, int flags),
        SYS_fsetxattr, fd, name, value, size, flags)
RETRIED(removexattr, (const char *path, const char *name), SYS_removexattr, path, name)
RETRIED(lremovexattr, (const char *path, const char *name), SYS_lremovexattr, path, name)
RETRIED(fremovexattr, (int fd, const char *name), SYS_fremovexattr, fd, name)
RETRIED(bind, (int fd, const void *address, unsigned len), SYS_bind, fd, address, len)
#pragma weak getpeername /* view_sockets.c has its own */
RETRIED(getpeername, (int fd, void *address, unsigned *len), SYS_getpeername, fd, address, len)
/* NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-*) */
