/* HTTP/2 on either side of an exchange, over nghttp2. A stream's window opens only as its bytes
 * move on, so a slow reader holds back its own stream and no other. */
#pragma once

#include "gateway/inspect/h2_peer.h"
#include "gateway/inspect/inspect_link.h"

/* For h2_peer_new(): towards a client, and towards a server. */
extern const struct h2_role h2_downstream, h2_upstream;

/* Whether it can take one more exchange. */
bool h2_upstream_is_free(const struct h2_peer *peer);
void h2_upstream_take(struct h2_peer *peer, struct exchange *exchange);
/* Returns false once the connection is of no more use and has no exchange. */
bool h2_upstream_step(struct h2_peer *peer);

/* Whether a server's first bytes start with the head of a SETTINGS frame. */
bool h2_is_server_preface(struct cursor bytes);
