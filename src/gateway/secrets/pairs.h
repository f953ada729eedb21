/* Real values and their stand-ins. Zero-initialise a list. */
#pragma once

#include "gateway/secrets/stand_in.h"

struct pair {
    struct secret *real;
    char *stand_in;
};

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
/* Appends `text` with every distinct real value replaced. Returns whether there was one. */
bool pairs_replace(const struct pairs *pairs, struct cursor text, struct buf *out);
void pairs_free(struct pairs *pairs);

#define autopairs __attribute__((cleanup(pairs_free)))
