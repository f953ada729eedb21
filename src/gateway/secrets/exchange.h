/* The inside of struct injection, for this module only. */
#pragma once

#include "gateway/secrets/frames.h"
#include "gateway/secrets/injection.h"
#include "gateway/secrets/values.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    INFLATE_STEP = 64 << 10, /* the most that one step takes, and gives */
};

/* One version of one entry's values, and what may be done with it besides scrubbing. */
struct use {
    struct values *values; /* held */
    bool in_head;
    bool in_body;
    bool aws_key_id;
    const struct secret *aws_key; /* with aws_key_id: NULL if that key is not for this host */
};

struct injection {
    struct host host;
    uint16_t port;
    struct use *uses;
    size_t use_count;
    json_t *sigv4; /* the options; may be NULL */

    /* The sign-in that this host belongs to, or NULL. */
    struct sign_in *sign_in;
    bool holds_sign_in; /* between sign_in_begin() and sign_in_end() */
    bool gets_tokens;
    struct buf token_reply;

    struct swapper body;
    const struct secret *signing_key; /* while the request is held */
    bool accepts_compression;

    struct swapper scrubber;
    struct frames frames;
    bool is_compressed;
    z_stream inflater;
    bool inflating; /* a compressed stream has begun and not ended; gzip allows another after it */
    bool stays_compressed;
    struct swapper undecoded; /* with stays_compressed: searches the bytes as they came */
    struct buf unchecked;     /* with stays_compressed: bytes that are not yet known to be clean */
};

/* Replaces *slot if the swapper finds anything in it. Returns whether it did. */
bool swap_in_place(struct swapper *swapper, char **slot);
/* Keeps the upstream from answering in a form that cannot be scrubbed. */
void scrub_negotiate(struct injection *injection, struct http_fields *fields);
