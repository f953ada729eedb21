/* HTTP/2 on either side of an exchange, over nghttp2. A stream's window opens only as its bytes
 * move on, so a slow reader holds back its own stream and no other. */
#pragma once

#include "gateway/inspect/h2_peer.h"
#include "gateway/inspect/inspect_link.h"

MUST_USE struct h2_peer *h2_downstream_open(struct session *session);
void h2_downstream_step(struct h2_peer *peer);

MUST_USE struct h2_peer *h2_upstream_open(struct link *link);
/* Whether it can take one more exchange. */
bool h2_upstream_is_free(const struct h2_peer *peer);
void h2_upstream_take(struct h2_peer *peer, struct exchange *exchange);
/* Returns false once the connection is of no more use and has no exchange. */
bool h2_upstream_step(struct h2_peer *peer);

enum h2_preface {
    H2_PREFACE_NO,
    H2_PREFACE_MAYBE,
    H2_PREFACE_YES,
};

/* Whether a client's first bytes are those of HTTP/2. */
enum h2_preface h2_find_preface(struct cursor bytes);
/* Whether a server's first bytes start with the head of a SETTINGS frame. */
bool h2_is_server_preface(struct cursor bytes);
