/* TLS to an https:// upstream proxy. The rest of the gateway sees a plain socket: one end of a pair
 * whose other end is relayed here. */
#pragma once

#include "gateway/core/state.h"

/* `fd` is the callback's to keep, or -1 with a `problem`. */
typedef void bridge_done(void *arg, int fd, const char *problem);

/* Takes `socket` and verifies that its peer is `host`. Calls `done` once, from the loop and never
 * from this call; from then on the bridge lives until either side closes. */
struct bridge *bridge_start(struct gateway *gateway, int socket, const struct host *host,
                            bridge_done *done, void *arg);
/* `done` is not called. Takes NULL too. */
void bridge_cancel(struct bridge *bridge);
