/* The socket files and terminals that were made inside. Each is held open, so that its inode number
 * cannot pass to a socket of the host's. */
#pragma once

#include "lib/base/lock.h"

#include <stdbool.h>
#include <sys/stat.h>

struct bound_socket {
    int fd;
    dev_t device;
    ino_t inode;
};

struct bound {
    pthread_mutex_t lock;
    struct bound_socket *sockets;
    size_t count;
    size_t room;
};

/* Takes an O_PATH descriptor. */
void bound_add(struct bound *bound, int fd);
bool bound_contains(struct bound *bound, int fd);
