#include "lib/confine/readiness.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/confine/kernel.h"
#include "lib/confine/landlock.h"

#include <sys/stat.h>

#define WEAKER_FIX "run with --allow-weaker guard, which protects only files that exist at start"

static bool ptrace_is_off(void)
{
    autobuf struct buf scope = {0};
    struct error ignored;
    return read_file(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", 16, &scope, &ignored) == 0 &&
           starts_with(buf_text(&scope), "3");
}

int guard_available(struct error *err)
{
    if (landlock_abi() < 1) {
        error_set(err, errno, "the guard needs Landlock");
        return fail_with_fix(err, "use Linux 5.13 or later with landlock in its lsm= list, or %s",
                             WEAKER_FIX);
    }
    uint32_t action = SECCOMP_RET_USER_NOTIF;
    if (syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) < 0) {
        error_set(err, errno, "the guard needs seccomp user notification");
        return fail_with_fix(err, "use a kernel with CONFIG_SECCOMP_FILTER, or %s", WEAKER_FIX);
    }
    if (ptrace_is_off()) {
        error_set(err, 0, "the guard cannot read a call's arguments with Yama's ptrace_scope at 3");
        return fail_with_fix(err, "boot with kernel.yama.ptrace_scope at 2 or less, or %s",
                             WEAKER_FIX);
    }
    return 0;
}

int guard_open_interlock(struct error *err)
{
    /* Any user can take a name in the first two, and some containers lack one. */
    const char *const directories[] = {"/dev/shm", "/tmp", getenv("HOME")};
    for (size_t i = 0; i < ARRAY_LEN(directories) && directories[i]; i++) {
        autofree char *path =
            xasprintf("%s/%sbawn-%u.lock", directories[i], i < 2 ? "" : ".", geteuid());
        autoclose int fd =
            open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IWUSR);
        if (fd < 0 && (errno == EMFILE || errno == ENFILE))
            return fail_errno(err, "cannot open %s", path);
        struct stat status;
        if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid())
            return steal_fd(&fd);
    }
    error_set(err, 0, "cannot make the lock that keeps your sandboxes from racing each other");
    return fail_with_fix(err, "make /dev/shm/bawn-%u.lock a file of your own", geteuid());
}
