/* One client connection and its target. Whoever it was last handed to owns it, and ends it with
 * conn_close(), conn_reset() or conn_finish(), after stopping any watch of its own on it. */
#pragma once

#include "gateway/core/state.h"
#include "lib/base/buf.h"

struct conn {
    LIST_ENTRY(conn) link;
    struct gateway *gateway;
    struct rules *rules; /* held; those that admitted it */
    struct host host;    /* the admitted target */
    uint16_t port;
    /* For a target that is an address: the allowed name in the client's TLS hello, or NULL. */
    struct host *server_name;
    bool stays_unread; /* the server has shown that its TLS cannot be terminated */
    int client;        /* non-blocking, TCP or Unix; -1 if its owner took it with steal_fd() */
    struct buf early;  /* read from the client and not yet used */
    int spare;         /* a connection to the target that the next dial_start() uses, or -1 */
    bool by_alias;     /* these two as in struct stream_request */
    bool is_reported;
    bool approved; /* no rule allows the target, but the user did */
    /* The client speaks to a proxy: its requests are in absolute form. */
    bool forwarding;
    bool authorised; /* it has shown the proxy's token */
    /* These two are for the owner, which calls conn_stop_waiting() before it hands it on. */
    struct event_watch ready;
    struct event_watch deadline;
    struct buf last_answer; /* what conn_finish() has yet to send */
    /* For the end of a run, which waits until what clients sent is delivered. */
    unsigned dials;
    bool undelivered;
    bool carries_nothing;
};

/* Takes the socket and counts the connection. */
struct conn *conn_new(struct gateway *gateway, int client);
/* Moves the connection to the newest rules. Pointers into the old ones die, unless they are held.
 */
void conn_refresh(struct conn *conn);
/* Whom both sides' certificates must name. */
const struct host *conn_server_name(const struct conn *conn);
/* HOST:PORT. The caller frees it. */
MUST_USE char *conn_target(const struct conn *conn);
/* Whether the target has request rules, and whether a secret belongs to it. */
bool conn_has_request_rules(const struct conn *conn);
bool conn_has_secret(const struct conn *conn);
void conn_stop_waiting(struct conn *conn);

/* Closes the descriptors that are left and frees the connection. */
void conn_close(struct conn *conn);
/* The same, but TCP peers see a reset and not an orderly end. */
void conn_reset(struct conn *conn);
/* Sends a last answer, then closes once the client has had the chance to read it. */
void conn_finish(struct conn *conn, const void *bytes, size_t len);

/* host_parse_with_port() for a string, without the reason. */
MUST_USE bool parse_authority(const char *authority, struct host *host, uint16_t *port);
