#include "inside/guard/bound.h"

#include "lib/base/mem.h"

enum {
    LEAST_ROOM = 16,
};

/* Lets go of the sockets that were unlinked, and leaves at least half of the array free. */
static void make_room(struct bound *bound)
{
    size_t kept = 0;
    for (size_t i = 0; i < bound->count; i++) {
        struct stat status;
        if (fstat(bound->sockets[i].fd, &status) == 0 && status.st_nlink > 0)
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
    (void)pthread_mutex_lock(&bound->lock);
    if (bound->count == bound->room)
        make_room(bound);
    bound->sockets[bound->count++] = (struct bound_socket){fd, status.st_dev, status.st_ino};
    (void)pthread_mutex_unlock(&bound->lock);
}

bool bound_contains(struct bound *bound, int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return false;
    bool found = false;
    (void)pthread_mutex_lock(&bound->lock);
    for (size_t i = 0; i < bound->count && !found; i++) {
        struct stat held;
        found = bound->sockets[i].device == status.st_dev &&
                bound->sockets[i].inode == status.st_ino &&
                /* A terminal's number is its inode's, and does pass on. */
                (!S_ISCHR(status.st_mode) ||
                 (fstat(bound->sockets[i].fd, &held) == 0 && held.st_nlink > 0));
    }
    (void)pthread_mutex_unlock(&bound->lock);
    return found;
}
