#include "lib/base/io.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

enum {
    READ_STEP = 16384,
    MOST_LINKS = 40,
};

int write_all(int fd, const void *bytes, size_t len)
{
    for (const char *at = bytes; len > 0;) {
        ssize_t written = write(fd, at, len);
        if (written >= 0) {
            at += written;
            len -= (size_t)written;
        } else if (errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -1;
        }
    }
    return 0;
}

int read_all(int fd, size_t limit, struct buf *out)
{
    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(fd, buf_reserve(out, READ_STEP), READ_STEP);
        if (got == 0)
            return 0;
        if (got < 0 && errno != EINTR)
            return -1;
        if (got > 0) {
            buf_commit(out, (size_t)got);
            total += (size_t)got;
        }
    }
    errno = EFBIG;
    return -1;
}

int read_file(int directory, const char *path, size_t limit, struct buf *out, struct error *err)
{
    autoclose int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || read_all(fd, limit, out) < 0)
        return fail_errno(err, "cannot read %s", path);
    return 0;
}

bool read_regular(const char *path, size_t limit, struct buf *out)
{
    autoclose int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    size_t wanted = (uint64_t)status.st_size < limit ? (size_t)status.st_size : limit;
    ssize_t got = read(fd, buf_reserve(out, wanted), wanted);
    buf_commit(out, got > 0 ? (size_t)got : 0);
    return got >= 0;
}

int write_control(int directory, const char *path, const char *text, struct error *err)
{
    autoclose int fd = openat(directory, path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0 || write_all(fd, text, strlen(text)) < 0)
        return fail_errno(err, "cannot write %s", path);
    return 0;
}

int replace_file(const char *path, const void *bytes, size_t len, mode_t mode, struct error *err)
{
    autofree char *draft = xasprintf("%s.XXXXXX", path);
    autoclose int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot write %s", path);
    if (write_all(fd, bytes, len) < 0 || fchmod(fd, mode) < 0 || fsync(fd) < 0 ||
        rename(draft, path) < 0) {
        error_set(err, errno, "cannot write %s", path);
        (void)unlink(draft);
        return -1;
    }
    return 0;
}

int memory_file(const char *name, const void *bytes, size_t len)
{
    autoclose int fd = memfd_create(name, MFD_CLOEXEC);
    return fd < 0 || write_all(fd, bytes, len) < 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1
                                                                                 : steal_fd(&fd);
}

struct fd_path fd_path(int fd)
{
    struct fd_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

int make_directories(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    autofree char *partial = xasprintf("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) < 0 && errno != EEXIST)
            return fail_errno(err, "cannot create the directory %s", partial);
        *slash = '/';
    }
    return 0;
}

char *real_path(const char *path)
{
    struct buf done = {0};
    autofree char *pending = xstrdup(path);
    int links = 0;
    for (const char *at = pending + strspn(pending, "/"); *at; at += strspn(at, "/")) {
        size_t parent_len = done.len;
        size_t len = strcspn(at, "/");
        buf_add_char(&done, '/');
        buf_add(&done, at, len);
        at += len;
        if (ends_with(done.data, "/.") || ends_with(done.data, "/..")) {
            path_clean(done.data);
            buf_truncate(&done, streq(done.data, "/") ? 0 : strlen(done.data));
            continue;
        }
        char target[PATH_MAX];
        ssize_t target_len = readlink(done.data, target, sizeof target);
        if (target_len <= 0 || ++links > MOST_LINKS)
            continue;
        char *rest = xasprintf("%.*s%s", (int)target_len, target, at);
        free(pending);
        at = pending = rest;
        buf_truncate(&done, target[0] == '/' ? 0 : parent_len);
    }
    if (done.len == 0)
        buf_add_char(&done, '/');
    return buf_take(&done);
}

int64_t now_ms(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int open_without_links(int directory, const char *path, int flags, unsigned resolve)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC,
                           .mode = flags & O_CREAT ? 0600 : 0,
                           .resolve = resolve | RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
}

int open_real_file(const char *real, int flags)
{
    /* Opening a FIFO would wake the program that serves it, as password managers do. */
    struct stat status;
    if (lstat(real, &status) < 0)
        return -1;
    flags |= O_NONBLOCK | O_NOCTTY;
    errno = EINVAL;
    autoclose int fd = S_ISREG(status.st_mode) ? open_without_links(AT_FDCWD, real, flags, 0) : -1;
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? steal_fd(&fd) : -1;
}

bool read_real_file(const char *real, size_t limit, struct buf *content)
{
    autoclose int fd = open_real_file(real, O_RDONLY);
    return fd >= 0 && read_all(fd, limit, content) == 0;
}

uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The kernel gives no lease on such a file. */
bool has_writer(int fd)
{
    return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) < 0 &&
           errno == EAGAIN;
}

bool is_being_written(const char *real)
{
    autoclose int fd = open_real_file(real, O_RDONLY);
    return has_writer(fd);
}

bool was_born_before(const char *real, uint64_t time)
{
    struct statx status;
    return statx(AT_FDCWD, real, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) == 0 &&
           status.stx_mask & STATX_BTIME &&
           nanoseconds((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec}) < time;
}

uint64_t wall_clock_ns(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return nanoseconds(now);
}
