/* The listeners of a closed network namespace, which hand every outward connection to the gateway:
 * the resolver, the port for steered connections, and the relays that the policy lists. */
#pragma once

#include "inside/resolver/capture.h"
#include "inside/resolver/own_loopback.h"

struct start;

enum {
    DNS_PORT = 53,
};

struct network {
    struct capture *capture;
    int streams;
    bool ipv6;
    /* NULL unless the sandbox shares the host's network namespace. Its relays and its resolver then
     * have no listeners: the guard steers their clients to the one for steered connections. */
    struct own_loopback *loopback;
    struct relayed_port {
        uint16_t port;
        struct stream_request request;
    } * relays;
    size_t relay_count;
    int poller;
    pthread_mutex_t serving;  /* held from accepting a client to handing it over */
    _Atomic int name_threads; /* those of name_server.h */
};

/* `events` leads to the launcher and `streams` to the gateway; they stay the caller's. */
MUST_USE struct network *network_new(const struct policy *policy, int events, int streams,
                                     bool ipv6);
/* The same, with the listeners that a start asks for. Unless the network is shared, the caller is
 * in a namespace with no way out, and may bind port 53 there. */
MUST_USE struct network *network_open(const struct start *start, bool ipv6, struct error *err);
struct capture *network_capture(struct network *network);

/* Whether a shared network has a relay on this port of loopback. */
bool network_relays(struct network *network, uint16_t port);

/* Takes a socket that is already bound: a datagram socket for the resolver, or a listener for
 * connections that nftables redirects. */
MUST_USE int network_adopt(struct network *network, int socket, struct error *err);
/* The policy's host ports and abstract sockets. */
MUST_USE int network_add_listed(struct network *network, const struct policy *policy,
                                struct error *err);
/* Takes a listener of the host's network and joins its clients to `port` inside. */
MUST_USE int network_add_published(struct network *network, int listener, uint16_t port,
                                   struct error *err);
/* A non-blocking connection to a server on loopback, in either family, or -1. `own` may be NULL. */
MUST_USE int network_connect_inside(const struct own_loopback *own, uint16_t port);

/* Serves until the process ends. Waits while the gateway is busy, so give it a thread. */
void network_serve(struct network *network);
/* Does that in a thread of its own, which has no capability. */
MUST_USE int network_start_thread(struct network *network, struct error *err);
/* Hands over the connections that still wait, from any thread. */
void network_flush(struct network *network);
