#include "gateway/secrets/digest.h"

#define OPENSSL_SUPPRESS_DEPRECATED
#include <errno.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    HMAC_INNER_PAD = 0x36,
    HMAC_OUTER_PAD = 0x5c,
};

void digest_sha1(struct cursor first, struct cursor second, uint8_t out[SHA1_BYTES])
{
    SHA_CTX state;
    (void)SHA1_Init(&state);
    (void)SHA1_Update(&state, first.at, first.left);
    (void)SHA1_Update(&state, second.at, second.left);
    (void)SHA1_Final(out, &state);
}

static void sha256_of_two(struct cursor first, struct cursor second, uint8_t out[SHA256_BYTES])
{
    SHA256_CTX state;
    (void)SHA256_Init(&state);
    (void)SHA256_Update(&state, first.at, first.left);
    (void)SHA256_Update(&state, second.at, second.left);
    (void)SHA256_Final(out, &state);
    explicit_bzero(&state, sizeof state);
}

void digest_sha256(struct cursor bytes, uint8_t out[SHA256_BYTES])
{
    sha256_of_two(bytes, cursor_over("", 0), out);
}

void digest_hmac(struct cursor key, struct cursor message, uint8_t out[SHA256_BYTES])
{
    uint8_t block[SHA256_CBLOCK] = {0};
    if (key.left > sizeof block)
        digest_sha256(key, block);
    else
        memcpy(block, key.at, key.left);
    for (size_t i = 0; i < sizeof block; i++)
        block[i] ^= HMAC_INNER_PAD;
    sha256_of_two(cursor_over(block, sizeof block), message, out);
    for (size_t i = 0; i < sizeof block; i++)
        block[i] ^= HMAC_INNER_PAD ^ HMAC_OUTER_PAD;
    sha256_of_two(cursor_over(block, sizeof block), cursor_over(out, SHA256_BYTES), out);
    explicit_bzero(block, sizeof block);
}

void random_bytes(void *out, size_t len)
{
    if (TEMP_FAILURE_RETRY(getrandom(out, len, 0)) != (ssize_t)len)
        _exit(EXIT_BAWN);
}
