/* A client that resets a stream frees its place among those in flight, while the server may work
 * on. So each request that it abandons unanswered puts it in debt, and its new requests wait while
 * the debt is large. One that is reset while it waits has cost nobody else anything. Waiting spares
 * the requests in flight of an honest client, such as one whose deadlines pass on a slow server. */
#pragma once

#include <stdint.h>

/* Zero-initialise it. Times are those of now_ms(). */
struct pace {
    int64_t clear_at; /* when the debt is paid off */
};

void pace_note_abandoned(struct pace *pace, int64_t now);
/* How long a new request must wait; 0 if it need not. */
int pace_wait_ms(const struct pace *pace, int64_t now);
