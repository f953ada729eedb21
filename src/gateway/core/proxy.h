/* Clients that speak to a proxy: HTTP CONNECT, plain HTTP in absolute form, and SOCKS5. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/http/h1_parse.h"

enum proxy_access {
    PROXY_BY_TOKEN,    /* the client must show it, unless it is conn->authorised */
    PROXY_OWN_USER,    /* it must belong to the proxy's user, which stands in for the token */
    PROXY_STATUS_ONLY, /* it may ask only for the proxy's health and metrics */
};

/* Takes the connection and reads its next proxy request, starting with conn->early. The HTTP engine
 * hands a forwarding connection back here when a request names another target or is a CONNECT. */
void proxy_serve(struct conn *conn, enum proxy_access access);
/* Where a CONNECT or a request for a URL is to go. False if it names no valid host and port. */
MUST_USE bool proxy_find_target(const struct http_request *request, enum h1_form form,
                                struct host *host, uint16_t *port);
