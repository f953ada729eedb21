#include "gateway/secrets/pairs.h"

#include "gateway/secrets/swap.h"
#include "lib/base/mem.h"

const char *pairs_find(const struct pairs *pairs, struct cursor real)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (bytes_equal(secret_reveal(pairs->items[i].real), real))
            return pairs->items[i].stand_in;
    return NULL;
}

const char *pairs_add(struct pairs *pairs, struct cursor real, char *stand_in)
{
    pairs->items = array_grow(pairs->items, pairs->count, sizeof *pairs->items);
    pairs->items[pairs->count++] = (struct pair){.real = secret_new(real), .stand_in = stand_in};
    return stand_in;
}

const char *pairs_mint(struct pairs *pairs, struct mint *mint, struct cursor real)
{
    const char *known = pairs_find(pairs, real);
    return known ? known : pairs_add(pairs, real, mint_stand_in(mint, real));
}

bool pairs_replace(const struct pairs *pairs, struct cursor text, struct buf *out)
{
    autoswapper struct swapper swapper = {0};
    for (size_t i = 0; i < pairs->count; i++) {
        struct cursor real = secret_reveal(pairs->items[i].real);
        if (real.left >= SHORTEST_DISTINCT)
            swapper_add(&swapper, real, bytes_of_text(pairs->items[i].stand_in));
    }
    return swapper_whole(&swapper, text, out) > 0;
}

void pairs_free(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        secret_free(&pairs->items[i].real);
        free(pairs->items[i].stand_in);
    }
    free(pairs->items);
    *pairs = (struct pairs){0};
}
