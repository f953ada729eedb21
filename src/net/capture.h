/* Steers the command's outward TCP connections to the gateway. The guard calls these for connect()
 * and getpeername() on IPv4 and IPv6 sockets, from any thread. Nothing here is a boundary: the
 * network namespace has no way out, so a connection that is not steered just fails. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

struct capture;

/* Judges and records a connect() of `socket` (the guard's copy) to *address. Returns 0 if the
 * address is the sandbox's own business, 1 after rewriting *address and *len to what the socket
 * must be connected to instead, or a negative errno to refuse. */
int capture_connect(struct capture *capture, int socket, struct sockaddr_storage *address,
                    socklen_t *len);

/* If *address is one that capture_connect() substituted, puts the original back. */
bool capture_original_peer(struct capture *capture, struct sockaddr_storage *address);
