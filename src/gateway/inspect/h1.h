/* HTTP/1.1 on either side of an exchange. */
#pragma once

#include "gateway/http/h1_parse.h"
#include "gateway/inspect/exchange.h"
#include "gateway/inspect/inspect_wire.h"

struct link;

enum reply_stage {
    REPLY_HEAD,
    REPLY_BODY,
    REPLY_SENT,
};

struct h1_downstream {
    bool has_served;
    /* The request in hand. */
    struct exchange *exchange;
    struct h1_facts facts;
    bool unreadable; /* the rest of it will not be read */
    enum reply_stage reply_stage;
    struct h1_body reply;
};

struct h1_upstream {
    bool is_reused;
    bool is_spent;
    /* The request in hand. */
    struct exchange *exchange;
    struct h1_body request;
    bool request_sent;
    bool has_heard;
    bool has_final_head;
    struct h1_facts facts;
};

void h1_downstream_step(struct session *session);
/* For a link that has no exchange and is not spent. */
void h1_upstream_take(struct link *link, struct exchange *exchange);
/* Returns false once the connection is of no more use and has no exchange. */
bool h1_upstream_step(struct link *link);

/* Moves a body from the wire into the flow while that has room, and ends the flow with it. H1_BAD
 * has no problem->status if the connection ended early. */
MUST_USE enum h1_result h1_receive(struct h1_body *body, struct wire *wire, struct flow *flow,
                                   struct h1_problem *problem);
/* Moves a body from the flow onto the wire while that has room. H1_BAD says that the flow broke, or
 * does not have the length that the head gave; no byte past that length is ever sent. */
MUST_USE enum h1_result h1_send(struct h1_body *body, struct flow *flow, struct wire *wire);
