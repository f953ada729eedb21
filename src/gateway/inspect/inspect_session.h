/* One client connection whose requests are read, with all that serves it:
 *
 *     client -- front (h1 or h2) -- exchanges -- links (h1 or h2 each) -- server
 *
 * No part calls another's step. Every event runs one loop that steps each part in turn until none
 * moves, so nothing is freed beneath its caller, and a full queue is all that back-pressure needs.
 */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/refusal.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/inspect_pace.h"
#include "gateway/inspect/inspect_wire.h"

/* gateway->inspector */
struct inspector {
    struct tls *tls;
    const struct reviewer *reviewer;
    struct session *sessions;
    /* Both by HOST:PORT. */
    json_t *unread;   /* until when its TLS is left alone without another trial */
    json_t *trusting; /* some client has sent it a request over terminated TLS */
    size_t terminated;
    size_t exchanges;
    size_t held_bytes;
    size_t queued_bytes;
};

enum session_stage {
    SESSION_HANDSHAKE,
    SESSION_SERVING,
    /* A client side ends a session by setting one of these. */
    SESSION_DONE,      /* send what is queued and close */
    SESSION_LINGERING, /* the same, but the client may still be sending */
    SESSION_CUT,       /* send what is queued and close so that it cannot look complete */
    SESSION_RETURNING, /* send what is queued and give the connection back to the proxy */
};

/* What faces the client. */
struct downstream_ops {
    void *(*open)(struct session *session);
    void (*step)(void *downstream);
    void (*close)(void *downstream);
};

struct session {
    struct session *next;
    struct session **previous_next;
    struct conn *conn;
    enum session_stage stage;
    struct wire client;
    bool terminated;
    bool client_speaks_h2;
    int64_t silent_since; /* when the client got its certificate; 0 once it has sent more */
    bool rules_changed;   /* since the connection was admitted */
    bool head_begun;      /* set by the client side: part of a request's head has arrived */
    /* NULL, or the answer to every request: a client can only be told why inside its TLS. */
    struct refusal *standing_refusal;
    const struct downstream_ops *downstream_ops;
    void *downstream;
    struct exchange *exchanges; /* oldest first */
    struct pace pace;
    struct link *links;
    size_t queued_bytes; /* its share of inspector->queued_bytes */
    struct event *wake;
    struct event *deadline;
    int wait_ms; /* what `deadline` was last set to */
};

/* Takes the connection and `ssl`, which is NULL for plain HTTP and otherwise has the connection's
 * early bytes. Copies `standing_refusal` and empties `server`; either may be NULL. The session may
 * have ended on return. */
void session_start(struct conn *conn, SSL *ssl, const struct refusal *standing_refusal,
                   struct tls_server *server);
/* Runs a session's loop, as a wire's callback. It may have ended on return. */
void session_run(void *arg);
/* Has the loop run soon. Safe from anywhere. */
void session_wake(struct session *session);
/* Closes the connection at once. */
void session_end(struct session *session);

struct gateway *session_gateway(const struct session *session);
/* What network.tlsTerminate allows for a handshake, or `usual`. */
int handshake_ms(const struct conn *conn, int usual);
