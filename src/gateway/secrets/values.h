/* The secrets of one entry at one time, in every spelling that is injected or scrubbed. They never
 * change, and an exchange holds those that it began with. */
#pragma once

#include "gateway/secrets/stand_in.h"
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

struct values {
    unsigned holders; /* each ends with values_release() */
    struct pairs pairs;
    struct swapper swaps[SPELLING_END]; /* for swapper_add_all() */
};

/* Takes the pairs. The result has one holder. */
MUST_USE struct values *values_new(struct pairs *pairs);
/* Takes NULL. */
void values_release(struct values *values);

/* Makes the scrubber replace `form` by the stand-in, cut or padded to the same length. */
void scrubber_add(struct swapper *scrubber, struct cursor form, struct cursor stand_in);
