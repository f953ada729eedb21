/* Names to addresses, by the system's resolver on threads of their own, with a short cache. */
#pragma once

#include "gateway/core/limit.h"
#include "gateway/core/state.h"

struct address {
    struct host host;
    bool own; /* it belongs to one of this machine's interfaces */
};

struct addresses {
    struct address items[MOST_ADDRESSES]; /* in the system's order of preference */
    size_t count;
    char problem[128]; /* why there are none */
};

typedef void lookup_done(void *arg, const struct addresses *found);

MUST_USE int resolver_open(struct gateway *gateway, struct error *err);
/* Calls `done` once, from the loop and never from this call. `host` may be an address. */
struct lookup *lookup_start(struct gateway *gateway, const struct host *host, lookup_done *done,
                            void *arg);
/* `done` is not called. Takes NULL too. */
void lookup_cancel(struct lookup *lookup);
