/* Preloaded under a gVisor that refuses AT_NO_AUTOMOUNT. It has no automounts, so the flag can go.
 *
 * <sys/stat.h> is left out: its declarations rename these functions. On x86-64 and AArch64, the C
 * library's struct stat is the kernel's. */
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int statx(int directory, const char *path, int flags, unsigned mask, void *status);
int fstatat(int directory, const char *path, void *status, int flags);

int statx(int directory, const char *path, int flags, unsigned mask, void *status)
{
    return (int)syscall(SYS_statx, directory, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int directory, const char *path, void *status, int flags)
{
    return (int)syscall(SYS_newfstatat, directory, path, status, flags & ~AT_NO_AUTOMOUNT);
}

__typeof__(fstatat) fstatat64 __attribute__((alias("fstatat")));
