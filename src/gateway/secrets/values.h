/* The secrets of one entry at one time, in every spelling that is injected or scrubbed. They never
 * change, and an exchange holds those that it began with. */
#pragma once

#include "gateway/secrets/pairs.h"
#include "gateway/secrets/swap.h"

enum spelling {
    INJECT_PLAIN,
    INJECT_PERCENT,
    INJECT_JSON,
    /* From each form of a real value to text of the same length, so that lengths and offsets in a
     * response stay true. */
    SCRUB,
    SPELLING_END,
};

struct spelled {
    struct secret *from;
    struct secret *to;
};

struct values {
    unsigned holders;
    struct pairs pairs;
    struct {
        struct spelled *items;
        size_t count;
    } lists[SPELLING_END];
};

/* Takes the pairs. The result has one holder. */
MUST_USE struct values *values_new(struct pairs *pairs);
/* Returns `values`. */
struct values *values_hold(struct values *values);
/* Takes NULL. */
void values_release(struct values *values);
/* The swapper borrows from the values. */
void values_add_to(const struct values *values, enum spelling spelling, struct swapper *swapper);

/* Appends `text`, cut or padded to `length`. */
void fit_to_length(struct buf *out, struct cursor text, size_t length);
