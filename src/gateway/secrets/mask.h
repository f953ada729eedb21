/* Finds the secrets in the text of a variable or a file, and replaces them. No I/O happens here. */
#pragma once

#include "gateway/secrets/entries.h"

enum {
    MOST_MASKED_BYTES = 1 << 20, /* one variable, file or command output */
    MOST_SECRET_BYTES = 64 << 10,
    MOST_PAIRS = 256, /* different secrets in one text */
};

enum mask_result {
    MASK_BAD_RULE = -1, /* the pattern is wrong, whatever the text */
    MASK_DONE,
    MASK_NOTHING,    /* the text is blank */
    MASK_NO_MATCH,   /* the pattern or the decoder found nothing */
    MASK_IMPOSSIBLE, /* not text, or past a limit */
};

/* Use `out` and `pairs` only after MASK_DONE; any other result explains itself in `err`. */
MUST_USE enum mask_result mask_text(const struct secret_settings *how, struct cursor text,
                                    struct mint *mint, struct buf *out, struct pairs *pairs,
                                    struct error *err);
