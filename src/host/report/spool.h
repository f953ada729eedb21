/* Writes lines to a descriptor whose reader may stop reading, without stopping the caller.
 *
 * A regular file is written at once. Anything else gets a thread and a bounded queue. When that is
 * full, the caller waits for a reader that is slow, but not for one that has stalled. */
#pragma once

#include "lib/base/macros.h"

struct spool;

/* Takes over the descriptor. Writes the first line without a thread, so the caller can still clone.
 * Returns NULL with errno set: ETIMEDOUT if the reader has stalled. */
MUST_USE struct spool *spool_open(int fd, const char *first_line);
/* Each line is one write(). Returns -1 with errno set: ETIMEDOUT if this line was dropped, and
 * anything else if writing has failed for good. */
MUST_USE int spool_add(struct spool *spool, const char *line);
/* Waits until every line is written. It fails as spool_add() does. */
MUST_USE int spool_drain(struct spool *spool);
/* Drains it first. */
void spool_close(struct spool *spool);
