#include "lib/mount/delegation.h"

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/stat.h>

/* The kernel's, which older headers lack. */
enum {
    GET_DELEGATION = 1039,
    SET_DELEGATION = 1040,
};

struct delegation_request {
    uint32_t flags;
    uint16_t type;
    uint16_t unused;
};

int delegation_open(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

int delegation_take(int file)
{
    /* A release forgets the signal. */
    if (fcntl(file, F_SETSIG, SIGRTMIN) < 0)
        return -1;
    return fcntl(file, SET_DELEGATION, &(struct delegation_request){.type = F_RDLCK});
}

void delegation_release(int file)
{
    (void)fcntl(file, SET_DELEGATION, &(struct delegation_request){.type = F_UNLCK});
}

bool delegation_stands(int file)
{
    struct delegation_request request = {0};
    return fcntl(file, GET_DELEGATION, &request) == 0 && request.type == F_RDLCK;
}
