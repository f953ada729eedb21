/* Connects to the first of several addresses that answers. The families take turns, and an address
 * that is slow gets the next one as a rival (RFC 8305). */
#pragma once

#include "gateway/core/resolver.h"

/* `fd` is the callback's to keep, or -1 with the errno that tells most in `code`. */
typedef void race_done(void *arg, int fd, int code);

/* Calls `done` once, from the loop and never from this call. It has no time limit of its own. */
struct race *race_start(struct gateway *gateway, const struct addresses *addresses, uint16_t port,
                        race_done *done, void *arg);
/* `done` is not called. Takes NULL too. */
void race_cancel(struct race *race);
