/* One request and its response, to a host that has secrets: stand-ins become real values on the
 * way out, and real values become stand-ins on the way back. No I/O happens here. Errors never
 * hold a secret and are fit to show to the client. */
#pragma once

#include "gateway/http/message.h"
#include "gateway/secrets/secrets.h"
#include "lib/base/buf.h"
#include "lib/base/cursor.h"

struct injection;

/* NULL when no secret belongs to the host; the exchange then needs none of these calls.
 * `verified` says that the request will travel over TLS whose certificate was checked for `host`.
 * Without it the result is NULL, unless the policy allows plain text. The result outlives a
 * refresh or a reload of `secrets`. */
MUST_USE struct injection *injection_begin(struct secrets *secrets, const struct host *host,
                                           uint16_t port, bool verified);
/* Takes NULL. */
void injection_free(struct injection *injection);

enum request_plan {
    REQUEST_REFUSED = -1, /* answer 403 with the error */
    REQUEST_AS_IS,        /* send the head, then the body untouched */
    REQUEST_FILTERED,     /* the body goes through injection_body() and keeps its length */
    REQUEST_RESIZED,      /* the same, but its length may change: send it chunked */
    REQUEST_HELD,         /* send nothing yet: collect the body for injection_sign() */
    REQUEST_FOR_TOKENS,   /* the same, for injection_ask_for_tokens() */
};

enum {
    INJECTION_MOST_HELD = 64 << 20,
};

/* Rewrites the target and the fields, so judge, record and edit the request first. Afterwards
 * the head holds real values, may be signed, and must reach nothing but the upstream. */
MUST_USE enum request_plan injection_request(struct injection *injection,
                                             struct http_request *request, struct error *err);
/* Appends to `out`. `last` releases what was held back as a possible start of a stand-in. */
void injection_body(struct injection *injection, struct cursor bytes, bool last, struct buf *out);
/* Completes a REQUEST_HELD head, given the whole body, which is then sent untouched. */
MUST_USE int injection_sign(struct injection *injection, struct http_request *request,
                            struct cursor body, struct error *err);

/* Completes a REQUEST_FOR_TOKENS head, given the whole body, and adds the body to send. Returns 1
 * if it must be called again a little later. */
MUST_USE int injection_ask_for_tokens(struct injection *injection, struct http_request *request,
                                      struct cursor body, struct buf *out, struct error *err);

/* For every head from the upstream, interim ones too, and for its trailers. */
void scrub_head(struct injection *injection, struct http_response *response);
void scrub_fields(struct injection *injection, struct http_fields *fields);

enum response_plan {
    RESPONSE_REFUSED = -1, /* the body cannot be scrubbed: answer 502 with the error */
    RESPONSE_FILTERED,     /* the body keeps its length */
    RESPONSE_RESIZED,      /* it is decoded; Content-Encoding and Content-Length were removed */
};

/* Call it once, for a final head that has a body or for a 101, before that head is sent on. */
MUST_USE enum response_plan scrub_begin(struct injection *injection, struct http_response *response,
                                        struct error *err);
/* Takes body bytes without their transfer coding, or whatever follows a 101, and appends to `out`.
 * Returns 0 when all of `bytes` is used. Returns 1 after about 64 KiB of decoded output: call it
 * again with the same cursor, even if empty, when the client has room. `last` says that no bytes
 * follow these. After -1, abort the response. */
MUST_USE int scrub_body(struct injection *injection, struct cursor *bytes, bool last,
                        struct buf *out, struct error *err);
