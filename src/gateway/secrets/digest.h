/* Hashes and random bytes that need none of OpenSSL's providers, whose start takes longer than all
 * the rest of the gateway's. */
#pragma once

#include "lib/base/cursor.h"

enum {
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
};

void digest_sha1(struct cursor first, struct cursor second, uint8_t out[SHA1_BYTES]);
void digest_sha256(struct cursor bytes, uint8_t out[SHA256_BYTES]);
/* `out` may be the memory of `key`. */
void digest_hmac(struct cursor key, struct cursor message, uint8_t out[SHA256_BYTES]);
/* At most 256 bytes from the kernel. Ends the process if it has none to give. */
void random_bytes(void *out, size_t len);
