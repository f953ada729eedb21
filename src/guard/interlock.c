#include "guard/interlock.h"

#include "base/mem.h"
#include "guard/call.h"

#include <sys/stat.h>

/* The bytes of the file that stand for one device. */
static const off_t RANGE = (off_t)1 << 31;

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

static void take(struct call *call, off_t start, off_t len)
{
    int file = call->guard->config.interlock;
    if (file <= 0 || call->interlock.l_len > 0)
        return;
    call->interlock = (struct flock){.l_type = F_WRLCK, .l_start = start, .l_len = len};
    if (TEMP_FAILURE_RETRY(fcntl(file, F_OFD_SETLKW, &call->interlock)) < 0)
        guard_abort(call->guard, "keep other sandboxes' renames out");
}

void interlock_take(struct call *call, const struct statx *status)
{
    off_t device = (off_t)status->stx_dev_major << 20 | status->stx_dev_minor;
    off_t start = device % RANGE * RANGE;
    /* Workers share the descriptor, so their bytes must differ, and their thread ids do. */
    off_t own = (off_t)((call->guard->interlock_base + (uint64_t)call->worker->thread) % RANGE);
    if (call->exclusive)
        take(call, start, RANGE);
    else
        take(call, start + own, 1);
}

void interlock_take_all(struct call *call)
{
    take(call, 0, RANGE * RANGE);
}

void interlock_release(struct call *call)
{
    if (call->interlock.l_len == 0)
        return;
    call->interlock.l_type = F_UNLCK;
    (void)fcntl(call->guard->config.interlock, F_OFD_SETLK, &call->interlock);
    call->interlock.l_len = 0;
}
