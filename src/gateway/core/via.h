/* Asks an upstream proxy for a tunnel, by CONNECT or by SOCKS5. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/route.h"

/* `problem` is NULL once the socket leads to the target. Nothing of the target's has been read. */
typedef void via_done(void *arg, const char *problem);

/* Borrows the socket, the route and the connection, whose target it asks for. Calls `done` once,
 * from the loop and never from this call. It has no time limit of its own. */
struct via *via_start(const struct conn *conn, const struct route *route, int socket,
                      via_done *done, void *arg);
/* `done` is not called. Takes NULL too. */
void via_cancel(struct via *via);
