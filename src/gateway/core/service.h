/* What a standalone proxy adds to the gateway: listeners, a token, documents and metrics. */
#pragma once

#include "gateway/core/refusal.h"
#include "lib/base/cursor.h"
#include "lib/protocol/msg.h"

/* Acts on a MSG_LISTEN (lib/protocol/stream.h), taking its descriptors. */
MUST_USE int service_add(struct gateway *gateway, struct msg *msg, struct error *err);
/* Fails if `rules` would send connections back to one of the proxy's own ports. */
MUST_USE int service_check_routes(const struct gateway *gateway, const struct rules *rules,
                                  struct error *err);

/* Whether the client belongs to the proxy's own user. If not, fills *refusal and sends its event.
 */
bool service_is_own_user(const struct conn *conn, struct refusal *refusal);
bool service_is_token(const struct gateway *gateway, struct cursor shown);
/* Whether the value of an authorization field holds the token, as Bearer or in Basic. */
bool service_is_authorization(const struct gateway *gateway, const char *value);

/* Answers a request for one of the proxy's own pages, as refusal_response() does. Documents are
 * only for a client that is conn->authorised. */
MUST_USE struct http_response service_response(const struct conn *conn, const char *method,
                                               const char *target, struct buf *body);
