/* One client connection whose requests are read, with all that serves it:
 *
 *     client -- downstream (h1 or h2) -- exchanges -- links (h1 or h2 each) -- server
 *
 * No part calls another's step. Every event runs one loop that steps each part in turn until none
 * moves, so nothing is freed beneath its caller, and a full queue is all that back-pressure needs.
 */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/refusal.h"
#include "gateway/inspect/h1.h"
#include "gateway/inspect/inspect_wire.h"

/* gateway->inspector */
struct inspector {
    LIST_HEAD(, session) sessions;
    json_t *unread;   /* by server: until when its TLS is left alone without another trial */
    json_t *trusting; /* the targets that some client has sent a request over terminated TLS */
    size_t terminated;
    size_t exchanges;
    size_t held_bytes;
    size_t queued_bytes;
};

enum session_stage {
    SESSION_TRIAL, /* its one link is being tried, and the client has had no answer */
    SESSION_HANDSHAKE,
    SESSION_SERVING,
    /* A client side ends a session by setting one of these. */
    SESSION_DONE,      /* send what is queued and close */
    SESSION_LINGERING, /* the same, but the client may still be sending */
    SESSION_CUT,       /* send what is queued and close so that it cannot look complete */
    SESSION_RETURNING, /* send what is queued and give the connection back to the proxy */
};

struct session {
    LIST_ENTRY(session) link;
    struct conn *conn;
    enum session_stage stage;
    struct wire client;
    bool terminated;
    int64_t silent_since; /* when the client got its certificate; 0 once it has sent more */
    bool rules_changed;   /* since the connection was admitted */
    bool head_begun;      /* set by the client side: part of a request's head has arrived */
    /* NULL, or the answer to every request: a client can only be told why inside its TLS. */
    struct refusal *standing_refusal;
    bool version_known;
    struct h2_peer *h2; /* faces the client if it speaks HTTP/2; else `h1` does */
    struct h1_downstream h1;
    struct exchange *exchanges; /* oldest first */
    /* A client that resets a stream frees its place among those in flight, while the server may
     * work on. So each request that it abandons unanswered puts it in debt, and its new requests
     * wait while the debt is large. One that is reset while it waits has cost nobody else anything.
     * Waiting spares the requests in flight of an honest client, such as one whose deadlines pass
     * on a slow server. */
    int64_t debt_ends; /* on the clock of now_ms() */
    struct link *links;
    size_t queued_bytes; /* its share of inspector->queued_bytes */
    struct event_watch wake;
    int wait_ms; /* what conn->deadline was last set to */
};

/* Takes the connection. The session starts in SESSION_TRIAL. */
struct session *session_new(struct conn *conn);
/* Takes `ssl`, which is NULL for plain HTTP and otherwise has the connection's early bytes. Copies
 * `standing_refusal`, which may be NULL. The session may have ended on return. */
void session_serve(struct session *session, SSL *ssl, const struct refusal *standing_refusal);
/* Runs a session's loop, as a wire's callback. It may have ended on return. */
void session_run(void *arg);
/* Has the loop run soon. Safe from anywhere. */
void session_wake(struct session *session);
/* Frees the session and returns its connection. */
struct conn *session_dissolve(struct session *session);

/* Takes the value for one of the inspector's two tables, which is emptied first if it is full. */
void remember_server(json_t *table, const char *key, json_t *value);
/* What network.tlsTerminate allows for a handshake, or `usual`. */
int handshake_ms(const struct conn *conn, int usual);
