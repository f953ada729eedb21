#include "inside/guard/caller.h"

#include "inside/guard/call.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"

#include <stdio.h>
#include <sys/xattr.h>

enum {
    /* Most paths are short. No page is smaller than this, so no piece straddles two. */
    TEXT_PIECE = 512,
    UMASK_WITHIN = 256, /* it is the second line of the status, after the name */
    STATUS_BYTES = 4096,
    MOST_STATUS_BYTES = 1 << 20,
};

void caller_forget(struct caller *caller)
{
    if (caller->thread) {
        close_fd(&caller->pidfd);
        close_fd(&caller->status);
    }
    caller->thread = 0;
}

static struct caller *find(const struct call *call)
{
    struct caller *caller = &call->worker->callers[(size_t)call->thread % CALLER_SLOTS];
    if (caller->thread != call->thread) {
        caller_forget(caller);
        *caller = (struct caller){.thread = call->thread, .pidfd = -1, .status = -1};
    }
    return caller;
}

struct iovec caller_range(uint64_t address, size_t len)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
    return (struct iovec){(void *)(uintptr_t)address, len};
}

static int open_in_proc(const struct call *call, const char *name, int flags)
{
    char path[48];
    (void)snprintf(path, sizeof path, "%d/%s", call->thread, name);
    return (int)call_result(openat(call->guard->proc, path, flags | O_CLOEXEC));
}

/* Docker's profile refuses process_vm_readv() before version 23. */
static int transfer(const struct call *call, uint64_t address, void *bytes, size_t len, bool writes)
{
    struct iovec here = {bytes, len};
    struct iovec there = caller_range(address, len);
    ssize_t done =
        (writes ? process_vm_writev : process_vm_readv)(call->thread, &here, 1, &there, 1, 0);
    if (done >= 0)
        return (size_t)done == len ? 0 : -EFAULT;
    if (errno != EPERM || !call->guard->config.view)
        return -errno;
    autoclose int memory = open_in_proc(call, "mem", writes ? O_WRONLY : O_RDONLY);
    if (memory < 0)
        return memory;
    done = writes ? pwrite(memory, bytes, len, (off_t)address)
                  : pread(memory, bytes, len, (off_t)address);
    return done == (ssize_t)len ? 0 : -EFAULT;
}

int caller_fetch(const struct call *call, uint64_t address, void *bytes, size_t len)
{
    return transfer(call, address, bytes, len, false);
}

int caller_store(const struct call *call, uint64_t address, const void *bytes, size_t len)
{
    /* If the caller is killed meanwhile, its id must not pass to a thread of the guard's. */
    thread_hold_starts();
    int result = call_is_live(call) ? transfer(call, address, (void *)bytes, len, true) : -ESRCH;
    thread_release_starts();
    return result;
}

int caller_fetch_text(const struct call *call, uint64_t address, char *text, size_t size)
{
    if (address == 0)
        return -EFAULT;
    for (size_t len = 0; len < size;) {
        size_t piece = TEXT_PIECE - (address + len) % TEXT_PIECE;
        if (piece > size - len)
            piece = size - len;
        int result = caller_fetch(call, address + len, text + len, piece);
        if (result < 0 || memchr(text + len, '\0', piece))
            return result;
        len += piece;
    }
    return -ENAMETOOLONG;
}

static ssize_t read_status(const struct call *call, char *text, size_t size)
{
    struct caller *caller = find(call);
    ssize_t len = caller->status < 0 ? -1 : pread(caller->status, text, size - 1, 0);
    if (len < 0) {
        if (caller->status >= 0) /* the id is another thread's now */
            caller_forget(caller);
        int fd = open_in_proc(call, "status", O_RDONLY);
        if (fd < 0)
            return fd;
        find(call)->status = fd;
        len = call_result(pread(fd, text, size - 1, 0));
    }
    if (len >= 0)
        text[len] = '\0';
    return len;
}

/* The thread's name cannot fake a field, because the kernel escapes newlines in it. */
static uint64_t field(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

int caller_status(const struct call *call, struct caller_status *status)
{
    char usual[STATUS_BYTES];
    autofree char *large = NULL;
    const char *text = usual;
    ssize_t len = read_status(call, usual, sizeof usual);
    if (len == sizeof usual - 1) { /* a user in very many groups */
        text = large = xmalloc(MOST_STATUS_BYTES);
        len = read_status(call, large, MOST_STATUS_BYTES);
    }
    if (len < 0)
        return (int)len;
    uint64_t blocked = field(text, "\nSigBlk:", 16);
    *status = (struct caller_status){
        .process = (pid_t)field(text, "\nTgid:", 10),
        .threads = (unsigned)field(text, "\nThreads:", 10),
        .own_signals = field(text, "\nSigPnd:", 16) & ~blocked,
        .shared_signals = field(text, "\nShdPnd:", 16) & ~blocked,
    };
    return 0;
}

/* It is read anew each time. Trapping umask() instead would be faster, but a signal could then make
 * that call fail, and no program checks. */
int caller_adopt_umask(const struct call *call)
{
    char text[UMASK_WITHIN];
    ssize_t len = read_status(call, text, sizeof text);
    if (len < 0)
        return (int)len;
    mode_t mask = (mode_t)field(text, "\nUmask:", 8);
    if (mask != call->worker->umask && !call->guard->config.view)
        (void)umask(mask);
    call->worker->umask = mask;
    return 0;
}

mode_t caller_mode(const struct call *call, int directory, uint64_t mode)
{
    /* A default list takes the place of the umask. */
    bool by_kernel = !call->guard->config.view || !(mode & call->worker->umask) ||
                     getxattr(fd_path(directory).text, "system.posix_acl_default", NULL, 0) > 0;
    return (mode_t)mode & ~(by_kernel ? 0 : call->worker->umask);
}

static int open_pidfd(const struct call *call)
{
    int fd = (int)syscall(SYS_pidfd_open, call->thread, PIDFD_THREAD);
    bool by_leader = false;
    if (fd < 0 && errno == EINVAL) { /* before Linux 6.9 */
        struct caller_status status;
        int result = caller_status(call, &status);
        if (result < 0)
            return result;
        by_leader = status.process != call->thread;
        fd = (int)syscall(SYS_pidfd_open, status.process, 0);
    }
    if (fd < 0)
        return -errno;
    struct caller *caller = find(call);
    close_fd(&caller->pidfd);
    caller->pidfd = fd;
    caller->by_leader = by_leader;
    return fd;
}

int caller_descriptor(const struct call *call, int fd)
{
    if (call->guard->config.view) {
        autofree char *name = xasprintf("fd/%d", fd);
        int copy = open_in_proc(call, name, O_PATH);
        return copy == -ENOENT ? -EBADF : copy;
    }
    const struct caller *caller = find(call);
    if (caller->pidfd >= 0 && !caller->by_leader) {
        long copy = call_result(syscall(SYS_pidfd_getfd, caller->pidfd, fd, 0));
        if (copy >= 0)
            return (int)copy;
    }
    int pidfd = open_pidfd(call);
    return pidfd < 0 ? pidfd : (int)call_result(syscall(SYS_pidfd_getfd, pidfd, fd, 0));
}

/* The descriptor may be another by now, so the file is compared too. */
static int flags_in_proc(const struct call *call, int fd, int copy)
{
    char text[STATUS_BYTES] = "";
    struct statx status;
    autofree char *name = xasprintf("fdinfo/%d", fd);
    autoclose int info = open_in_proc(call, name, O_RDONLY);
    if (info < 0 || read(info, text, sizeof text - 1) < 0 ||
        statx(copy, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status) < 0 ||
        field(text, "\nino:", 10) != status.stx_ino ||
        field(text, "\nmnt_id:", 10) != status.stx_mnt_id)
        return O_PATH;
    return (int)field(text, "\nflags:", 8);
}

int caller_access(const struct call *call, int fd, int copy)
{
    static const int rights[] = {[O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK, 0};
    int flags = call->guard->config.view ? flags_in_proc(call, fd, copy) : fcntl(copy, F_GETFL);
    return flags & O_PATH ? 0 : rights[flags & O_ACCMODE];
}

int caller_directory(const struct call *call, int fd)
{
    return fd == AT_FDCWD ? open_in_proc(call, "cwd", O_PATH) : caller_descriptor(call, fd);
}
