/* Makes connect() give the server's answer. A steered connection is accepted at once, so the
 * gateway is first asked to reach the server. It keeps that connection for the client. */
#pragma once

#include "lib/protocol/stream.h"

#include <sys/socket.h>

/* Sends a request that has one answer. Returns the socket on which that comes, or -1. */
MUST_USE int probe_start(int streams, const struct stream_request *request);

/* Returns 0 if the client may connect, its negative errno if not, -EINTR for a signal, and -EAGAIN
 * if there is no answer within `timeout_ms`; a negative one has no limit. */
MUST_USE int probe_wait(int probe, int timeout_ms);

/* For a client that cannot wait in connect(): leaves its socket connecting to the steered address
 * until the answer comes, and then completes or refuses the connection. Takes *probe and returns
 * true, or returns false having changed nothing. */
MUST_USE bool probe_defer(int streams, const struct stream_request *request, int *probe, int client,
                          const struct sockaddr_storage *steered);
