/* HTTP/1.1 on either side of an exchange. */
#pragma once

#include "gateway/http/h1_parse.h"
#include "gateway/inspect/inspect_link.h"

extern const struct downstream_ops h1_downstream_ops;
extern const struct back_ops h1_upstream_ops;

/* Moves a body from the wire into the flow while that has room, and ends the flow with it. H1_BAD
 * has no problem->status if the connection ended early. */
MUST_USE enum h1_result h1_receive(struct h1_body *body, struct wire *wire, struct flow *flow,
                                   struct h1_problem *problem);
/* Moves a body from the flow onto the wire while that has room. H1_BAD says that the flow broke, or
 * does not have the length that the head gave; no byte past that length is ever sent. */
MUST_USE enum h1_result h1_send(struct h1_body *body, struct flow *flow, struct wire *wire);
