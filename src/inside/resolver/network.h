/* The listeners of a closed network namespace, which hand every outward connection to the gateway:
 * the resolver, the port for steered connections, and the relays that the policy lists. */
#pragma once

#include "inside/resolver/capture.h"

struct network;

enum {
    DNS_PORT = 53,
};

/* `events` leads to the launcher and `streams` to the gateway; they stay the caller's. */
MUST_USE struct network *network_new(const struct policy *policy, int events, int streams,
                                     bool ipv6);
struct capture *network_capture(struct network *network);

/* For a sandbox in the host's network namespace, before anything is added. Its relays and its
 * resolver then have no listeners: the guard steers their clients to the one for steered
 * connections. */
void network_share(struct network *network);

/* NULL unless it is shared. */
struct own_loopback *network_own_loopback(struct network *network);

/* Whether a shared network has a relay on this port of loopback. */
bool network_relays(struct network *network, uint16_t port);

/* Takes a socket on which each packet is a DNS query. */
void network_adopt_queries(struct network *network, int socket);

/* The resolver, on UDP and TCP `port` of `address`. */
MUST_USE int network_add_resolver(struct network *network, const char *address, uint16_t port,
                                  struct error *err);
/* The listener for steered connections. *port is 0 to have one chosen. */
MUST_USE int network_add_steered(struct network *network, uint16_t *port, struct error *err);
/* Takes a socket that is already bound: a datagram socket for the resolver, or a listener for
 * connections that nftables redirects. */
MUST_USE int network_adopt(struct network *network, int socket, struct error *err);
/* Listens on `port` of loopback and hands each connection over as `request`. */
MUST_USE int network_add_relay(struct network *network, uint16_t port,
                               const struct stream_request *request, struct error *err);
/* The policy's host ports and abstract sockets. */
MUST_USE int network_add_listed(struct network *network, const struct policy *policy,
                                struct error *err);
/* Takes a listener of the host's network and joins its clients to `port` inside. */
MUST_USE int network_add_published(struct network *network, int listener, uint16_t port,
                                   struct error *err);
/* A non-blocking connection to a server on loopback, in either family, or -1. */
MUST_USE int network_connect_inside(uint16_t port);

/* Serves until the process ends. Waits while the gateway is busy, so give it a thread. */
void network_serve(struct network *network);
/* Hands over the connections that still wait, from any thread. */
void network_flush(struct network *network);
