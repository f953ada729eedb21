#include "lib/confine/descriptors.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int descriptors_keep(const int *kept, size_t count, struct error *err)
{
    for (unsigned first = STDERR_FILENO + 1;;) {
        unsigned next = ~0U;
        for (size_t i = 0; i < count; i++) {
            if (kept[i] >= (int)first && (unsigned)kept[i] < next)
                next = (unsigned)kept[i];
        }
        if (next > first && syscall(SYS_close_range, first, next - 1, 0) < 0)
            return fail_errno(err, "cannot close inherited descriptors");
        if (next == ~0U)
            return 0;
        first = next + 1;
    }
}

/* Any other socket belongs to the host's network and can be pointed at a new peer. */
static bool has_fixed_peer(int socket)
{
    struct sockaddr_storage peer = {0};
    socklen_t peer_len = sizeof peer;
    int type = 0;
    socklen_t type_len = sizeof type;
    return getpeername(socket, (struct sockaddr *)&peer, &peer_len) == 0 &&
           peer.ss_family == AF_UNIX &&
           getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &type_len) == 0 && type != SOCK_DGRAM;
}

int descriptors_check_standard(struct error *err)
{
    static const char *const names[] = {"input", "output", "error"};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        if (fstat(fd, &status) < 0)
            continue;
        if (S_ISDIR(status.st_mode) || (S_ISSOCK(status.st_mode) && !has_fixed_peer(fd))) {
            error_set(err, 0,
                      "standard %s is a %s, through which the command could leave the sandbox",
                      names[fd], S_ISDIR(status.st_mode) ? "directory" : "network socket");
            return fail_with_fix(err,
                                 "use a file or a pipe, as in `cat | bawn run ... 2>&1 | cat`");
        }
    }
    return 0;
}

void descriptor_release(int fd)
{
    autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0)
        (void)dup3(null, fd, O_CLOEXEC);
}

void descriptors_release_standard(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        descriptor_release(fd);
}

void descriptors_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool descriptors_fill_standard(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
            return false;
    }
    return true;
}

int descriptors_pass(const int *passed, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (passed[i] > 0 && fcntl(passed[i], F_SETFD, 0) < 0)
            return fail_errno(err, "cannot pass a descriptor on");
    }
    return descriptors_keep(passed, count, err);
}

bool descriptors_take_inherited(const char *number, struct buf *content)
{
    uint64_t fd = 0;
    /* /dev may be changing, so a closed standard descriptor is filled with something else. */
    for (int standard = 0; standard <= STDERR_FILENO; standard++) {
        if (fcntl(standard, F_GETFD) < 0 && eventfd(0, EFD_CLOEXEC) != standard)
            return false;
    }
    return parse_uint(number, INT_MAX, &fd) && lseek((int)fd, 0, SEEK_SET) == 0 &&
           read_all((int)fd, SIZE_MAX / 2, content) == 0 && close((int)fd) == 0 &&
           syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0;
}
