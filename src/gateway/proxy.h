/* Clients that speak to a proxy: HTTP CONNECT, plain HTTP in absolute form, and SOCKS5. */
#pragma once

#include "gateway/conn.h"
#include "http/h1_parse.h"

/* Takes the connection and reads its next proxy request, starting with conn->early. The HTTP engine
 * hands a forwarding connection back here when a request names another target or is a CONNECT. */
void proxy_serve(struct conn *conn);
/* Takes a connection that may ask only for the proxy's health and metrics. */
void proxy_serve_status(struct conn *conn);
/* Where a CONNECT or a request for a URL is to go. False if it names no valid host and port. */
MUST_USE bool proxy_find_target(const struct http_request *request, enum h1_form form,
                                struct host *host, uint16_t *port);
