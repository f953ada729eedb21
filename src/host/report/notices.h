/* What a long-running process says on stderr, whose reader may stop reading. Lines that a stalled
 * reader misses are counted, and the next line that it gets says how many. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>

struct notices {
    struct spool *spool;
    size_t lost;
};

MUST_USE int notices_open(struct notices *notices, struct error *err);
/* Whole lines, already escaped. */
void notices_write(struct notices *notices, const char *lines);
/* "bawn: TEXT", and its fix unless that is empty. */
void notices_say(struct notices *notices, const char *text, const char *fix);
/* Waits for a reader that is slow, but not for one that has stalled. */
void notices_close(struct notices *notices);
