/* A loopback of the sandbox's own within the host's network namespace. What the command binds, on
 * any address, is bound at one of 127/8 that was chosen for this run, and what it sends to loopback
 * goes there. So it neither takes a port from the host's 127.0.0.1 nor reaches one. */
#pragma once

#include "lib/base/macros.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

struct own_loopback {
    uint64_t id; /* a random number that stands for this sandbox */
    pthread_rwlock_t connecting;
    _Atomic uint32_t *clients; /* by port, the address of the one that is expected */
};

MUST_USE struct own_loopback *own_loopback_new(void);

/* Returns the port as the command knows it, or a negative errno. */
MUST_USE int own_loopback_bind(const struct own_loopback *loopback, int socket,
                               const struct sockaddr *address);

/* Rewrites an address of loopback, and keeps its family. Returns -1 if a server of the host's would
 * answer there, as one that listens on every address does. Otherwise it returns a descriptor that
 * keeps such a server from starting; close it after connecting. */
MUST_USE int own_loopback_aim(const struct own_loopback *loopback, struct sockaddr_storage *address,
                              socklen_t *len);

/* Anyone on this machine can reach the sandbox's listener for steered connections. It serves only
 * the sockets that were connected between these two calls. */
void own_loopback_begin_connecting(struct own_loopback *loopback);
void own_loopback_end_connecting(struct own_loopback *loopback, int socket);
bool own_loopback_expects(struct own_loopback *loopback, int accepted);
