/* The command's sockets, where the guard cannot take a descriptor from its caller. It makes each
 * one and keeps a copy until it listens or is connected; a longer-lived copy would keep it from
 * closing.
 *
 * None can send to an address. TCP is tied to the loopback device and has no Fast Open. In place of
 * a datagram socket the command gets one end of a pair, whose other end only the resolver reads. */
#pragma once

#include "inside/inet.h"
#include "lib/base/lock.h"
#include "lib/base/mem.h"

#include <stdatomic.h>

struct call;

enum {
    SOCKET_BUCKETS = 1024,
};

struct own_socket {
    struct own_socket *next; /* in its bucket */
    ino_t inode;
    int copy; /* of the socket, or the other end of a datagram's pair; -1 once it is given up */
    int family;
    bool is_datagram;
    bool resolves;       /* the resolver reads the other end */
    atomic_uint made_in; /* `sweeps` at the hand-over. Until then UINT_MAX, so that it is kept */
    /* As the command knows them, or of no family. */
    union inet_address local;
    union inet_address peer;
};

/* Zero-initialise it, with the lock. */
struct own_sockets {
    pthread_mutex_t lock;
    struct own_socket *buckets[SOCKET_BUCKETS]; /* by inode */
    size_t count;
    size_t sweep_at;
    atomic_uint sweeps;
    atomic_bool any_resolves;
};

/* The record of the call's descriptor, with a `copy` that the caller closes. Returns a negative
 * errno, or 0 with an inode of 0 for a socket that the guard did not make. */
MUST_USE int sockets_find(const struct call *call, struct own_socket *socket);

/* Stores a changed record. Without `keep`, the guard gives up its copy. */
void sockets_update(const struct call *call, const struct own_socket *socket, bool keep);

/* Forgets the sockets that no process of the sandbox has open. */
void sockets_sweep(struct own_sockets *sockets);

static inline void own_socket_free(struct own_socket *socket)
{
    close_fd(&socket->copy);
}

#define autosocket __attribute__((cleanup(own_socket_free)))
