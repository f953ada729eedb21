/* A session's connections to its server. They are made as requests need them, shared with no other
 * client, and kept for as long as the server keeps them. */
#pragma once

#include "gateway/inspect/exchange.h"
#include "gateway/inspect/inspect_session.h"

struct link {
    struct link *next;
    struct session *session;
    bool tls;
    bool offers_h2;
    bool failed;
    struct dial *dial;
    struct wire wire;            /* the link owns its descriptor */
    struct event_watch deadline; /* of the handshake */
    bool absolute_form;
    char *proxy_authorization;
    bool connected;
    struct h2_peer *h2; /* faces the server if it speaks HTTP/2; else `h1` does */
    struct h1_upstream h1;
};

/* Dials. If that fails, so does the link, and with it the exchanges that wait for one. */
void link_add(struct session *session, bool tls, bool offers_h2);
/* Goes on with any handshake, and returns as tls_handshake(). A server that refuses HTTP/1.1 is
 * dialled again for HTTP/2. After -1, wire.ssl is NULL unless it was the handshake that failed. */
MUST_USE int link_connect(struct link *link, struct error *err);
/* The kind of such a failure. */
enum refusal_kind link_failure(const struct link *link);
/* Steps every link, and finds or makes one for each exchange that is ready. Returns whether
 * anything moved. */
bool links_step(struct session *session);
void links_close(struct session *session);
/* Why a server's wire ended with no response. The caller frees it. */
MUST_USE char *link_explain_end(const struct wire *wire);
