/* What socket.c shares with the landlock boundary. Failures are negative errnos. */
#pragma once

#include "inside/guard/peer.h"

/* Binds a Unix socket to the peer's path. CALL_CONTINUE means that the path can hold none. */
long socket_bind_path(struct call *call, int socket, struct peer *peer);

/* Judges a TCP connection. Returns 1 after rewriting the address to the listener for steered
 * connections, and 0 if the address is not one to steer. */
long socket_steer_outward(struct call *call, int socket, struct peer *peer);

/* Returns true if the peer is a path of lib/protocol/service.h, with the call's result. */
bool socket_connect_service(struct call *call, int socket, const struct peer *peer, long *result);

/* Connects, and waits as the socket's flags say. */
long socket_connect(struct call *call, int socket, const struct peer *peer);

/* Answers getsockname() or getpeername(). */
long socket_store_address(const struct call *call, const struct sockaddr *address, socklen_t len);
