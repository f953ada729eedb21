/* Clients that speak to a proxy: HTTP CONNECT, plain HTTP in absolute form, and SOCKS5. */
#pragma once

#include "gateway/conn.h"

/* Takes the connection and reads its next proxy request, starting with conn->early. The HTTP engine
 * hands a forwarding connection back here when a request names another target or is a CONNECT. */
void proxy_serve(struct conn *conn);
/* Takes a connection that may ask only for the proxy's health and metrics. */
void proxy_serve_status(struct conn *conn);
