/* The spellings that a secret takes on the wire. Each call appends to `out`, and reserves its room
 * in one step, so that a fresh buffer leaves no copy behind. */
#pragma once

#include "gateway/secrets/secret.h"

enum base64_kind {
    BASE64_PADDED,
    BASE64_URL, /* "-" and "_", and no padding */
};

void encode_base64(struct buf *out, struct cursor bytes, enum base64_kind kind);
/* Takes both alphabets, with or without padding, and skips line breaks. */
MUST_USE bool decode_base64(struct buf *out, struct cursor text);

/* Whether RFC 3986 lets this byte stand for itself anywhere in a URL. */
bool is_unreserved(uint8_t byte);
/* Escapes all but the unreserved bytes and those in `keep`. */
void encode_percent(struct buf *out, struct cursor bytes, const char *keep);
/* A stray "%" stays. "+" becomes `plus`, which in a query is a space. */
void decode_percent(struct buf *out, struct cursor text, char plus);
