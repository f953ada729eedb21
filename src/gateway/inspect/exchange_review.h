/* A second opinion on each request that the rules allow, such as an external decider's. */
#pragma once

#include "gateway/core/state.h"
#include "gateway/http/message.h"
#include "lib/policy/request.h"

struct exchange;

/* Valid during the call, but for `fields`, which lasts until the review ends. */
struct review {
    const struct request *facts;
    const char *authority;      /* Host as the client spelled it */
    const char *server_name;    /* from the client's TLS hello, or NULL */
    struct http_fields *fields; /* the reviewer may change them; they hold no real secret yet */
};

/* After review() or body(), the exchange waits for one of the three calls below, which may come at
 * once or later. The reviewer keeps its own deadline. */
struct reviewer {
    void (*review)(struct gateway *gateway, struct exchange *exchange, const struct review *review);
    /* The answer to exchange_want_body(). `cut` says that the body goes on. */
    void (*body)(struct gateway *gateway, struct exchange *exchange, const void *bytes, size_t len,
                 bool cut);
    /* The request ended during its review: forget `exchange`. */
    void (*cancel)(struct gateway *gateway, struct exchange *exchange);
};

/* `reviewer` is borrowed. It sees HTTPS only where the policy has that terminated. */
void inspect_set_reviewer(struct gateway *gateway, const struct reviewer *reviewer);

/* Whatever the reviewer did to the fields, it cannot change the request's framing or host. */
void exchange_allow(struct exchange *exchange);
/* Records the refusal and answers with `status`, `mark` in X-Deny-Reason and `reason` in the body.
 */
void exchange_deny(struct exchange *exchange, int status, const char *mark, const char *reason);
/* Asks for at most `most` bytes of the body. */
void exchange_want_body(struct exchange *exchange, size_t most);
