/* The HTTP/1.1 parser (RFC 9112). It does no I/O, and refuses what two parsers could read
 * differently. */
#pragma once

#include "gateway/http/message.h"
#include "lib/base/cursor.h"

enum h1_result {
    H1_BAD = -1,
    H1_MORE, /* incomplete; nothing was consumed that the caller needs again */
    H1_DONE,
};

/* Why a message was refused. */
struct h1_problem {
    int status;         /* what a server would answer */
    const char *reason; /* static */
};

enum h1_framing {
    H1_NO_BODY,
    H1_LENGTH,
    H1_CHUNKED,
    H1_UNTIL_CLOSE,
};

enum h1_chunk_step {
    H1_CHUNK_SIZE,
    H1_CHUNK_DATA,
    H1_CHUNK_END,
    H1_CHUNK_TRAILERS,
};

/* The place reached in a body. */
struct h1_body {
    enum h1_framing framing;
    enum h1_chunk_step step;
    uint64_t left; /* of the body, or of the chunk */
    /* The head's Connection may name a trailer, which must not pass (RFC 9110 section 7.6.1). */
    bool drops_trailers;
};

enum h1_form {
    H1_ORIGIN,    /* "/path", or "*" */
    H1_HTTP_URL,  /* "http://authority/path" */
    H1_HTTPS_URL, /* "https://authority/path" */
    H1_AUTHORITY, /* CONNECT's "host:port" */
};

/* What a head says about its own connection. */
struct h1_facts {
    int minor; /* HTTP/1.0 or HTTP/1.1 */
    bool keep_alive;
    struct h1_body body;
    /* Requests. In any form but H1_ORIGIN, the head's authority is the target's. CONNECT gets the
     * target "*". */
    enum h1_form form;
};

/* These read one head from the start of `input`, which moves past it on H1_DONE only. Then, and
 * only then, the caller frees the head. Proxy-Authorization stays in the fields. */
MUST_USE enum h1_result h1_parse_request(struct cursor *input, struct http_request *request,
                                         struct h1_facts *facts, struct h1_problem *problem);
/* `method` is that of the request that this answers. */
MUST_USE enum h1_result h1_parse_response(struct cursor *input, const char *method,
                                          struct http_response *response, struct h1_facts *facts,
                                          struct h1_problem *problem);

/* Takes the next piece of a body from `input` into `data`, which may come out empty. H1_MORE with
 * empty `data` asks for more input. On H1_DONE, `data` is the last piece and any trailers have been
 * put in `trailers`, which starts empty. A body that is H1_UNTIL_CLOSE is never done. */
MUST_USE enum h1_result h1_parse_body(struct h1_body *body, struct cursor *input,
                                      struct cursor *data, struct http_fields *trailers,
                                      struct h1_problem *problem);
