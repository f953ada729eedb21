/* Joins two sockets without a look at the bytes. Half-closes, resets and back-pressure pass
 * through, and an idle tunnel holds neither a pipe nor a buffer. */
#pragma once

#include "gateway/core/conn.h"

/* Takes the connection and `server`. conn->early is sent to the server first. */
void tunnel_start(struct conn *conn, int server);

enum gate_state {
    GATE_WATCHING,
    GATE_OPEN, /* it wants no more calls */
    GATE_GONE, /* it has called tunnel_dissolve() */
};

/* Stands in a tunnel's way until it has seen enough of the client's bytes. */
struct gate {
    void *arg;
    /* Bytes were added to conn->early, or the client has `ended`, which must open the gate. It adds
     * what may go to the server to `pass`. */
    enum gate_state (*from_client)(void *arg, bool ended, struct buf *pass);
    /* These bytes go to the client next, unless the gate dissolves the tunnel. */
    enum gate_state (*from_server)(void *arg, const void *bytes, size_t len);
    /* The tunnel ended while the gate was watching. */
    void (*abandoned)(void *arg);
};

/* As tunnel_start(), but conn->early is the gate's, and it is `first` that is taken and sent. The
 * gate is called only from the loop. */
struct tunnel *tunnel_start_gated(struct conn *conn, int server, struct buf *first,
                                  const struct gate *gate);
/* Ends the tunnel, hands the connection back and returns the server's socket. */
MUST_USE int tunnel_dissolve(struct tunnel *tunnel);
