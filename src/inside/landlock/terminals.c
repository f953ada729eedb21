#include "inside/landlock/terminals.h"

#include "inside/guard/open.h"
#include "inside/monitor/descendants.h"
#include "lib/base/path.h"

#include <linux/major.h>
#include <sys/sysmacros.h>

enum {
    OWN_TERMINAL_MINOR = 0, /* /dev/tty */
    MULTIPLEXER_MINOR = 2,  /* /dev/ptmx */
};

bool terminals_are_own(const struct call *call, int fd)
{
    struct stat status;
    struct process_facts own;
    if (fstat(fd, &status) < 0)
        return false;
    return status.st_rdev == makedev(TTYAUX_MAJOR, MULTIPLEXER_MINOR) ||
           bound_contains(&call->guard->bound, fd) ||
           (process_facts_read(getpid(), &own) && own.terminal && own.terminal == status.st_rdev);
}

static int find_terminal(unsigned number)
{
    autofree char *path = xasprintf("/dev/pts/%u", number);
    return place_open_plain(AT_FDCWD, path, O_NOFOLLOW);
}

static long open_new_terminal(struct call *call)
{
    unsigned number = 0;
    autoclose int fd =
        open("/dev/ptmx", (call->flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || ioctl(fd, TIOCGPTN, &number) < 0)
        return -errno;
    bound_add(&call->guard->bound, find_terminal(number));
    return open_hand_over(call, fd);
}

long terminals_open_device(struct call *call, struct place *place)
{
    const struct statx *status = &place->status;
    if (!starts_with(place->path, "/dev/") || path_within(place->path, "/dev/shm"))
        return -EACCES;
    if (status->stx_rdev_major == TTYAUX_MAJOR && status->stx_rdev_minor == MULTIPLEXER_MINOR)
        return open_new_terminal(call);
    if (status->stx_rdev_major == TTYAUX_MAJOR && status->stx_rdev_minor == OWN_TERMINAL_MINOR) {
        struct process_facts caller;
        if (!process_facts_read(call->thread, &caller) ||
            major(caller.terminal) != UNIX98_PTY_SLAVE_MAJOR)
            return -ENXIO;
        close_fd(&place->object);
        place->object = find_terminal(minor(caller.terminal));
        if (place->object < 0 || !terminals_are_own(call, place->object))
            return -ENXIO;
    }
    return open_special(call, place);
}
