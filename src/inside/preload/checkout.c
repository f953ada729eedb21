/* A protected file that git checks out gets its name at git's next call to the guard
 * (lib/checks/checkout.h), and some commands look for it before they make one. This makes one for
 * them.
 *
 * On x86-64 and AArch64, the C library's struct stat is the kernel's. */
#include <errno.h>
#include <linux/fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, ...);
int lstat(const char *path, void *status);
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
int __lxstat64(int version, const char *path, void *status);

static bool may_be_checked_out(const char *path)
{
    return strcmp(program_invocation_short_name, "git") == 0 &&
           (path[0] == '.' || strstr(path, "/.")) && !strstr(path, ".git/");
}

static int look(const char *path, void *status)
{
    long result = 0;
    while ((result = syscall(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW)) < 0 &&
           errno == EINTR)
        continue;
    return (int)result;
}

int lstat(const char *path, void *status)
{
    int result = look(path, status);
    if (result == 0 || errno != ENOENT || !may_be_checked_out(path))
        return result;
    (void)syscall(SYS_mkdirat, AT_FDCWD, "", 0);
    return look(path, status);
}

__typeof__(lstat) lstat64 __attribute__((alias("lstat")));

/* What a program calls that was built for a glibc before 2.33. */
int __lxstat64(int version, const char *path, void *status)
{
    (void)version;
    return lstat(path, status);
}
