/* The sockets that a standalone proxy listens on. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/stat.h>

struct listener {
    int fd;
    char *label;        /* the address as it was bound, with the port that the kernel chose */
    bool is_local;      /* a Unix socket or a loopback address */
    struct stat socket; /* of the file that it made; st_ino is 0 if there is none */
};

/* `address` is PORT (of 127.0.0.1), ADDRESS:PORT, a path with a slash in it, or unix:PATH. A Unix
 * socket gets `mode`, and replaces one that nothing listens on. Close it even after a failure. */
MUST_USE int listener_open(const char *address, mode_t mode, struct listener *listener,
                           struct error *err);
/* Takes a socket that already listens. */
MUST_USE int listener_adopt(int fd, struct listener *listener, struct error *err);
/* Also removes its socket file, if that is still the one it made. */
void listener_close(struct listener *listener);
