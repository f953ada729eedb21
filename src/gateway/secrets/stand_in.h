/* Stand-ins: text that looks like a secret to a client's own checks and says nothing about it
 * beyond its kind and length. */
#pragma once

#include "gateway/secrets/digest.h"
#include "gateway/secrets/secret.h"

enum {
    /* A shorter value would match ordinary text by chance. Its stand-in is longer than it is, and
     * it is not searched for in responses or in other variables. */
    SHORTEST_DISTINCT = 6,
};

/* A stream of unpredictable characters. The same seed and label give the same stream. */
struct mint {
    uint8_t key[SHA256_BYTES];
    uint32_t blocks;
};

struct mint mint_for(const uint8_t seed[SHA256_BYTES], const char *label);
/* Appends `count` letters and digits. */
void mint_text(struct mint *mint, size_t count, struct buf *out);
/* Appends `count` characters that pass for the signature of a JWT. */
void mint_signature(struct mint *mint, size_t count, struct buf *out);
/* Only unreserved URL characters, so that no client encodes it. The caller frees it. */
MUST_USE char *mint_stand_in(struct mint *mint, struct cursor real);

struct pair {
    struct secret *real;
    char *stand_in;
};

/* Real values and their stand-ins. Zero-initialise it. */
struct pairs {
    struct pair *items;
    size_t count;
};

/* The stand-in of a value that is in the list, or NULL. */
const char *pairs_find(const struct pairs *pairs, struct cursor real);
/* Takes `stand_in` and returns it. */
const char *pairs_add(struct pairs *pairs, struct cursor real, char *stand_in);
/* The value's stand-in, which is minted if the value is new. */
const char *pairs_mint(struct pairs *pairs, struct mint *mint, struct cursor real);
void pairs_free(struct pairs *pairs);

#define autopairs __attribute__((cleanup(pairs_free)))
