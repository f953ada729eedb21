/* Connects to the target of an admitted connection: directly, at an address that verdict_address()
 * allows, or through an upstream proxy. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/refusal.h"

enum {
    HTTP_PORT = 80,
    HTTPS_PORT = 443,
};

enum dial_use {
    DIAL_TUNNEL,     /* any bytes, such as TLS */
    DIAL_PLAIN_HTTP, /* only HTTP/1.1 requests, which an upstream proxy may want to see */
    DIAL_HOST_PORT,  /* to conn->port of the host's loopback, which verdict_host_port() allowed */
};

/* Valid during the callback. */
struct dialled {
    int fd;                 /* the callback's to keep: non-blocking, TCP or Unix. -1 on failure */
    struct refusal refusal; /* on failure; its event has been sent */
    int code;               /* on failure: the errno that a direct client would have got */
    /* DIAL_PLAIN_HTTP only: the peer is a proxy, so requests go in absolute form, with this
     * Proxy-Authorization unless it is NULL. */
    bool absolute_form;
    const char *proxy_authorization;
};

typedef void dial_done(void *arg, const struct dialled *result);

/* Calls `done` once, from the loop and never from this call, within DIAL_TIMEOUT_MS. The handle is
 * dead from then on. A connection may dial any number of times, also at once, and must outlive its
 * dials. */
struct dial *dial_start(struct conn *conn, enum dial_use use, dial_done *done, void *arg);
/* `done` is not called. Takes NULL too. */
void dial_cancel(struct dial *dial);
