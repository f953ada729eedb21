/* A session's connections to its server. They are made as requests need them, shared with no other
 * client, and kept for as long as the server keeps them. */
#pragma once

#include "gateway/inspect/exchange.h"
#include "gateway/inspect/inspect_session.h"

/* What faces the server. */
struct back_ops {
    void *(*open)(struct link *link);
    /* Whether it can take one more exchange. */
    bool (*is_free)(const void *upstream_side);
    void (*take)(void *upstream_side, struct exchange *exchange);
    /* Returns false once the connection is of no more use and has no exchange. */
    bool (*step)(void *upstream_side);
    /* Forgets its exchanges without telling them. */
    void (*close)(void *upstream_side);
};

struct link {
    struct link *next;
    struct session *session;
    bool tls;
    bool offers_h2;
    bool failed;
    struct dial *dial;
    int fd;
    struct wire wire;
    struct event *deadline; /* of the handshake */
    bool absolute_form;
    char *proxy_authorization;
    const struct back_ops *back_ops;
    void *upstream_side; /* NULL until it is connected */
};

/* Takes a connection to the server that was made before the session, and empties *server. */
void links_adopt(struct session *session, struct tls_server *server);
/* Steps every link, and finds or makes one for each exchange that is ready. Returns whether
 * anything moved. */
bool links_step(struct session *session);
void links_close(struct session *session);
/* Why a server's wire ended with no response. The caller frees it. */
MUST_USE char *link_explain_end(const struct wire *wire);
