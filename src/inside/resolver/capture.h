/* Steers the command's outward TCP connections to the gateway. The guard calls these for connect()
 * and getpeername() on IPv4 and IPv6 sockets, from any thread. Nothing here is a boundary: the
 * network namespace has no way out, so a connection that is not steered just fails. */
#pragma once

#include "lib/base/buf.h"
#include "lib/net/dns.h"
#include "lib/policy/policy.h"
#include "lib/protocol/stream.h"

struct capture;

/* Refusals are sent to the message socket `events`. `ipv6` says whether names get an IPv6 stand-in.
 * The policy must stay valid until it is replaced. */
MUST_USE struct capture *capture_new(const struct policy *policy, int events, bool ipv6);
void capture_free(struct capture *capture);
/* From now on a refused name resolves too, and a connection that may be HTTP goes to the gateway,
 * which answers it with the reason. */
void capture_explain_refusals(struct capture *capture);
/* Once this returns, the old policy is no longer in use. */
void capture_set_policy(struct capture *capture, const struct policy *policy);
/* The port on which steered connections are accepted, on every address of loopback. */
void capture_set_port(struct capture *capture, uint16_t port);

/* For clients that read a hosts file: a connection to `address`, unless that is allowed itself,
 * counts as one to the first of its names that is allowed on the port. */
void capture_add_alias(struct capture *capture, const struct host *address,
                       const struct host *name);

/* Makes the name's stand-in work before any lookup, for clients of an earlier resolver. */
void capture_expect(struct capture *capture, const struct host *name);

/* Writes the reply to a DNS query. Returns false instead if it asks for records of an allowed name
 * that only the host's resolver can know. */
MUST_USE bool capture_resolve(struct capture *capture, const struct dns_query *query,
                              struct buf *reply);

/* Where a connection that was accepted on that port wants to go, whether capture_connect() or an
 * nftables redirect steered it. One for the sandbox itself is a STREAM_HOST_PORT. */
MUST_USE bool capture_destination(struct capture *capture, int socket,
                                  struct stream_request *request);

/* Judges and records a connect() of `socket` (the guard's copy) to *address. Returns 0 if the
 * address is the sandbox's own business, 1 after rewriting *address and *len to what the socket
 * must be connected to instead, or a negative errno to refuse. With 1, *meant is its target. */
int capture_connect(struct capture *capture, int socket, struct sockaddr_storage *address,
                    socklen_t *len, struct stream_request *meant);

/* Whether an address of either family is the sandbox's own. */
bool capture_is_inside(const struct sockaddr *address);

/* Steers a connection to a port of loopback on which nothing really listens. It arrives as one to
 * 127.0.0.1. */
void capture_steer_inside(struct capture *capture, int socket, struct sockaddr_storage *address,
                          socklen_t *len);

/* If *address is one that capture_connect() substituted, puts the original back. */
bool capture_original_peer(struct capture *capture, struct sockaddr_storage *address);
