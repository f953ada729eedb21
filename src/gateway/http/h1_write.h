/* Writes HTTP/1.1 heads from what was parsed. Framing comes from here and never from a peer. */
#pragma once

#include "gateway/http/h1_parse.h"

struct h1_request_options {
    bool close;                      /* ask the server to close after its response */
    bool absolute_form;              /* for a proxy */
    const char *proxy_authorization; /* or NULL */
};

/* Each adds a head to `out` and returns how its body must be framed. */
struct h1_body h1_write_request(const struct http_request *request,
                                const struct h1_request_options *options, struct buf *out);
/* `client` describes the request that this answers. Its keep_alive is cleared if only a close can
 * end the body. */
struct h1_body h1_write_response(const struct http_response *response, const char *method,
                                 struct h1_facts *client, struct buf *out);
/* Ends a chunked body. */
void h1_write_last_chunk(const struct http_fields *trailers, struct buf *out);
