/* AWS Signature Version 4. The client signs with stand-ins; the request is signed again over the
 * same scope, time and headers. */
#pragma once

#include "gateway/http/message.h"
#include "gateway/secrets/secret.h"
#include "lib/base/error.h"

enum sigv4_kind {
    SIGV4_NONE, /* not signed with this key */
    SIGV4_HEADER,
    /* These cannot be signed again. */
    SIGV4_STREAMING,
    SIGV4_PRESIGNED,
    SIGV4_ASYMMETRIC,
};

enum sigv4_kind sigv4_classify(const struct http_request *request, const char *key_id);
/* Whether the signature covers the body and no field gives its hash. */
bool sigv4_needs_body(const struct http_request *request);
/* Replaces the signature of a SIGV4_HEADER request. The key ID in the field stays as it is. */
MUST_USE int sigv4_sign(struct http_request *request, const struct secret *key, struct cursor body,
                        struct error *err);
