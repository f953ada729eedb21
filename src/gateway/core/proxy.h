/* Clients that speak to a proxy: HTTP CONNECT, plain HTTP in absolute form, and SOCKS5. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/refusal.h"
#include "gateway/http/h1_parse.h"

/* Takes the connection and reads its next proxy request, starting with conn->early. The HTTP engine
 * hands a forwarding connection back here when a request names another target or is a CONNECT. */
void proxy_serve(struct conn *conn);
/* Whether the client may use the proxy. If not, it has filled *refusal and sent the event. */
typedef bool proxy_check(struct conn *conn, struct refusal *refusal);
/* The same for a client that must pass a check, which stands in for the token. */
void proxy_serve_if(struct conn *conn, proxy_check *check);
/* Takes a connection that may ask only for the proxy's health and metrics. */
void proxy_serve_status(struct conn *conn);
/* Where a CONNECT or a request for a URL is to go. False if it names no valid host and port. */
MUST_USE bool proxy_find_target(const struct http_request *request, enum h1_form form,
                                struct host *host, uint16_t *port);
