/* Replaces fixed strings in a stream. The result is the same however the stream is cut, and bytes
 * are held back only while they could be the start of one of the strings. Where two match, the
 * leftmost wins, then the longest. */
#pragma once

#include "gateway/secrets/secret.h"

struct swap {
    struct cursor from;
    struct cursor to;
    const uint8_t *next;      /* during one call: where `from` occurs next, or NULL */
    struct secret *copies[2]; /* of both strings, unless they are borrowed */
};

/* Zero-initialise it. */
struct swapper {
    struct swap *swaps;
    size_t count;
    struct buf held;
};

/* Borrows both strings. `from` is not empty. */
void swapper_add(struct swapper *swapper, struct cursor from, struct cursor to);
/* Borrows the other's strings. */
void swapper_add_all(struct swapper *swapper, const struct swapper *other);
/* Copies both strings, unless it replaces `from` already. */
void swapper_add_copy(struct swapper *swapper, struct cursor from, struct cursor to);
/* These append to `out` and return the number of replacements. `last` leaves nothing held. */
size_t swapper_feed(struct swapper *swapper, struct cursor bytes, bool last, struct buf *out);
/* For a text that is complete in itself. A stream in progress is not disturbed. */
size_t swapper_whole(struct swapper *swapper, struct cursor text, struct buf *out);
bool swapper_finds(const struct swapper *swapper, struct cursor text);
bool swapper_keeps_length(const struct swapper *swapper);
void swapper_free(struct swapper *swapper);

#define autoswapper __attribute__((cleanup(swapper_free)))
