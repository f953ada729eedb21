/* Asks an upstream proxy for a tunnel, by CONNECT or by SOCKS5. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/route.h"

enum via_progress {
    VIA_MORE,     /* the answer is not whole */
    VIA_NEXT,     /* it was read, and another question is in `out` */
    VIA_FINISHED, /* the socket leads to the target, unless there is a `problem` */
};

/* Its owner frees the two buffers. */
struct via {
    const struct conn *conn;
    const struct route *route;
    enum via_progress (*read_answer)(struct via *via, struct cursor *input);
    struct buf out, in;
    char problem[160];
};

/* Borrows the route and the connection, whose target it asks for. */
void via_begin(struct via *via, const struct conn *conn, const struct route *route);
/* Returns EV_READ or EV_WRITE to be called again at that event, or 0 once it has finished. Nothing
 * of the target's is read. */
short via_step(struct via *via, int socket);
