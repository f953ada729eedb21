#include "inside/guard/bound.h"

#include "lib/base/mem.h"

enum {
    LEAST_ROOM = 16,
};

static bool is_linked(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink > 0;
}

/* Lets go of the sockets that were unlinked, and leaves at least half of the array free. */
static void make_room(struct bound *bound)
{
    size_t kept = 0;
    for (size_t i = 0; i < bound->count; i++) {
        if (is_linked(bound->sockets[i].fd))
            bound->sockets[kept++] = bound->sockets[i];
        else
            close_fd(&bound->sockets[i].fd);
    }
    bound->count = kept;
    bound->room = 2 * kept + LEAST_ROOM;
    bound->sockets = xreallocarray(bound->sockets, bound->room, sizeof *bound->sockets);
}

void bound_add(struct bound *bound, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !(S_ISSOCK(status.st_mode) || S_ISCHR(status.st_mode))) {
        close_fd(&fd);
        return;
    }
    hold_lock(&bound->lock);
    if (bound->count == bound->room)
        make_room(bound);
    bound->sockets[bound->count++] = (struct bound_socket){fd, status.st_dev, status.st_ino};
}

bool bound_contains(struct bound *bound, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    hold_lock(&bound->lock);
    for (size_t i = 0; i < bound->count; i++) {
        const struct bound_socket *held = &bound->sockets[i];
        /* A terminal's number is its inode's, and does pass on. */
        if (held->device == status.st_dev && held->inode == status.st_ino &&
            (!S_ISCHR(status.st_mode) || is_linked(held->fd)))
            return true;
    }
    return false;
}
