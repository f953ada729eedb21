/* TLS to an https:// upstream proxy. The rest of the gateway sees a plain socket: one end of a pair
 * whose other end is relayed here. */
#pragma once

#include "gateway/core/state.h"

#include <openssl/types.h>

/* Goes on with the handshake of *ssl on *socket. Once that is done, it takes both and returns the
 * plain socket; the bridge then lives until either side closes. Otherwise it returns -1, and sets
 * *problem unless it must be called again when *socket is ready. */
MUST_USE int bridge_connect(struct gateway *gateway, int *socket, SSL **ssl, const char **problem);
