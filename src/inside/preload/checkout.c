/* A protected file that git checks out gets its name at git's next call to the guard
 * (lib/checks/checkout.h), and some commands look for it before they make one. This makes one for
 * them.
 *
 * On x86-64 and AArch64, the C library's struct stat is the kernel's. */
#include "inside/preload/retried.h"

#include <stdbool.h>
#include <string.h>

int lstat(const char *path, void *status);
int __lxstat64(int version, const char *path, void *status);

static bool may_be_checked_out(const char *path)
{
    return strcmp(program_invocation_short_name, "git") == 0 &&
           (path[0] == '.' || strstr(path, "/.")) && !strstr(path, ".git/");
}

int lstat(const char *path, void *status)
{
    int result = retried(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
    if (result == 0 || errno != ENOENT || !may_be_checked_out(path))
        return result;
    (void)syscall(SYS_mkdirat, AT_FDCWD, "", 0);
    return retried(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

__typeof__(lstat) lstat64 __attribute__((alias("lstat")));

/* What a program calls that was built for a glibc before 2.33. */
int __lxstat64(int version, const char *path, void *status)
{
    (void)version;
    return lstat(path, status);
}
