/* Joins two sockets without a look at the bytes. Half-closes, resets and back-pressure pass
 * through, and an idle tunnel holds neither a pipe nor a buffer. */
#pragma once

#include "gateway/core/opening.h"

/* Takes the connection and `server`. conn->early is sent to the server first. */
void tunnel_start(struct conn *conn, int server);

/* The same, but it is `first` that is taken and sent. Until `opening` has seen enough, the client's
 * bytes go by way of conn->early and it decides which of them pass. */
struct tunnel *tunnel_start_watched(struct conn *conn, int server, struct buf *first,
                                    struct opening *opening);
/* Ends the tunnel, hands the connection back and returns the server's socket. */
MUST_USE int tunnel_dissolve(struct tunnel *tunnel);
