/* One request and its response, whichever version of HTTP each side speaks. Every check, edit and
 * filter is here; a client side and a link only turn its heads and flows into bytes and back.
 *
 *     client side -> from_client -> (judge, hold, inject) -> to_server   -> link
 *     client side <- to_client   <- (scrub, cut)          <- from_server <- link */
#pragma once

#include "gateway/core/refusal.h"
#include "gateway/http/message.h"
#include "gateway/http/range.h"
#include "gateway/inspect/inspect_queue.h"
#include "gateway/secrets/injection.h"

struct session;

enum flow_state {
    FLOW_OPEN,
    FLOW_ENDED,  /* `bytes` and `trailers` are all that is left */
    FLOW_BROKEN, /* after `bytes`, the reader must make the message look incomplete */
};

/* A body in one direction, without its framing. */
struct flow {
    struct queue bytes;
    struct http_fields trailers;
    enum flow_state state;
};

enum exchange_stage {
    EXCHANGE_NEW,
    EXCHANGE_WAITING, /* for the user or the decider */
    EXCHANGE_PEEKING, /* collects the start of the body for the decider */
    EXCHANGE_ALLOWED,
    EXCHANGE_HOLDING, /* collects the whole body, to sign it */
    EXCHANGE_READY,   /* waits for a link */
    EXCHANGE_SENT,
    EXCHANGE_OVER, /* the server has no more part in it: a link lets go, the body is discarded */
};

struct exchange {
    struct exchange *next;
    struct session *session;
    enum exchange_stage stage;
    bool released; /* by the client side; it is freed once no link has it either */
    bool linked;

    struct http_request request;
    char *label;      /* "METHOD URL", with no query and no secret */
    int64_t length;   /* Content-Length as the client sent it, or -1 */
    bool tls;         /* towards the server */
    bool is_last;     /* set by the client side: the client will send no other request */
    bool client_shut; /* set by the client side: the client has half-closed after this request */
    struct flow from_client;
    struct queue held; /* taken from from_client and not yet passed on */
    size_t most_held;
    size_t held_counted; /* its share of inspector->held_bytes */
    struct flow to_server;
    bool body_begun; /* part of the body has gone, so the request cannot be sent again */
    int retries;

    struct http_response *heads; /* for the client side to send, oldest first */
    size_t head_count;
    bool continued; /* the client has been sent a 100 */
    bool answered;  /* the final head is made */
    bool refused;   /* and it is the gateway's own */
    bool switched;  /* it was a 101: the flows now carry another protocol */
    struct flow from_server;
    struct flow to_client;
    uint32_t reset_code; /* HTTP/2's reason for a broken to_client, or 0 */

    struct ask *ask;
    struct question *question; /* to the decider, while it reviews the request */
    struct injection *injection;
    enum request_plan plan;
    bool scrubs;
    bool scrub_pending; /* the scrubber has more to give for the input that it has had */
    struct http_range range;
};

/* Returns whether any of the session's exchanges moved. Frees those that nothing has. */
bool exchanges_step(struct session *session);
void exchange_free(struct exchange *exchange);

/* For a client side. */

/* Takes the head's content. */
struct exchange *exchange_new(struct session *session, struct http_request *request);
/* Moves out the next head to send, if there is one. */
bool exchange_take_head(struct exchange *exchange, struct http_response *head);
/* Records and answers a request that cannot be read. */
void exchange_reject(struct exchange *exchange, int status, const char *reason);
/* The client side forgets it. Unless both messages are complete, the server's side is cut off. */
void exchange_release(struct exchange *exchange);

/* For a link. */

/* Takes the content of an interim or final head. */
void exchange_respond(struct exchange *exchange, struct http_response *head);
/* The link forgets it. */
void exchange_unlink(struct exchange *exchange);

enum exchange_loss {
    LOST_FOR_GOOD,
    LOST_WHEN_IDLE,   /* a kept connection closed before any answer: the server may have acted */
    LOST_UNPROCESSED, /* the server says that it did not */
};

/* The link forgets it with its response incomplete. It is sent again if that is safe. */
void exchange_lose(struct exchange *exchange, enum exchange_loss loss, const char *reason);

/* For any part. Each ends the server's side, and cuts the response short if it has begun. */

/* Records nothing. */
void exchange_refuse(struct exchange *exchange, const struct refusal *refusal);
/* Records the failure too. */
void exchange_fail(struct exchange *exchange, enum refusal_kind kind, const char *reason);

/* Between the files of the exchange. Each step returns whether it moved. */

bool exchange_step_request(struct exchange *exchange);
bool exchange_step_response(struct exchange *exchange);
void exchange_judge(struct exchange *exchange);
/* Adds a head for the client and takes its content. */
void exchange_add_head(struct exchange *exchange, struct http_response *head);
/* Gives `to` the trailers and the state of `from`. */
void flow_pass_end(struct flow *to, struct flow *from);
