/* What HTTP/2 towards a client and towards a server have in common. */
#pragma once

#include "gateway/inspect/exchange.h"
#include "gateway/inspect/h2_memory.h"
#include "gateway/inspect/inspect_wire.h"

#include <nghttp2/nghttp2.h>

struct h2_peer;

struct h2_stream {
    struct h2_stream *next;
    int32_t id;
    struct exchange *exchange; /* NULL before the head, and once the exchange is let go */
    struct flow *in;           /* NULL discards what arrives */
    struct flow *out;          /* NULL until a head with a body is sent */
    struct http_fields fields; /* the block that is arriving, pseudo-fields included */
    size_t field_bytes;
    bool oversized;
    bool has_head; /* a later block is trailers */
    size_t unacknowledged;
    bool deferred; /* `out` ran dry */
    bool reset;
};

struct h2_role {
    bool is_server;
    int32_t window;
    /* stream->fields is complete. `ends` says that no body follows. */
    void (*on_head)(struct h2_peer *peer, struct h2_stream *stream, bool ends);
    /* These two are called only for a stream that has an exchange. */
    void (*on_close)(struct h2_stream *stream, uint32_t code);
    void (*step)(struct h2_peer *peer, struct h2_stream *stream);
};

struct h2_peer {
    const struct h2_role *role;
    struct session *session;
    struct wire *wire;
    nghttp2_session *h2;
    struct h2_memory memory;
    struct event_watch tidy; /* pending from a frame's sending until `memory` is given back */
    struct h2_stream *streams;
    size_t stream_count;
    bool has_served; /* a stream has closed without error */
    bool failed;     /* nghttp2 may now only be freed */
};

MUST_USE struct h2_peer *h2_peer_new(const struct h2_role *role, struct session *session,
                                     struct wire *wire);
/* Reads, steps each stream and writes. Returns false once the connection is finished. */
bool h2_peer_step(struct h2_peer *peer);
/* Takes the peer, and calls nothing back. With no stream open, it first writes GOAWAY. */
void h2_peer_free(struct h2_peer *peer);

MUST_USE struct h2_stream *h2_stream_new(struct h2_peer *peer, int32_t id);
void h2_stream_reset(struct h2_peer *peer, struct h2_stream *stream, uint32_t code);
/* Removes a pseudo-field from the arrived block and returns a copy of its value, or NULL. */
MUST_USE char *h2_stream_take(struct h2_stream *stream, const char *name);

/* `fields` after `count` pseudo-fields, for nghttp2. It borrows the strings; the caller frees it.
 */
MUST_USE nghttp2_nv *h2_block(const struct http_field *pseudo, size_t count,
                              const struct http_fields *fields);
/* Makes `flow` the stream's body, for the call that submits its head. */
nghttp2_data_provider h2_stream_send(struct h2_stream *stream, struct flow *flow);
