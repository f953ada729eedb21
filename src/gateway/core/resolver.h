/* Asks the system's resolver, on threads of their own. Addresses are cached for a short time. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/limit.h"

struct address {
    struct host host;
    bool own; /* it belongs to one of this machine's interfaces */
};

struct addresses {
    struct address items[MOST_ADDRESSES]; /* in the system's order of preference */
    size_t count;
    char problem[128]; /* why there are none */
};

/* Zero-initialise it. It must not move between its start and its end. */
struct lookup {
    TAILQ_ENTRY(lookup) link;
    struct name *name; /* NULL once it has ended */
    struct event_watch *done;
};

MUST_USE int resolver_open(struct gateway *gateway, struct error *err);
/* Sets off `done`, a timer that was started, when there is a result. `host` may be an address. */
void lookup_start(struct lookup *lookup, struct gateway *gateway, const struct host *host,
                  struct event_watch *done);
/* It lasts until the lookup's end. */
const struct addresses *lookup_result(const struct lookup *lookup);
/* Takes one that is unfinished, or was never started, too. */
void lookup_end(struct lookup *lookup);

/* Takes the connection, and sends it an allowed name's other records, as STREAM_RECORDS says. */
void resolver_serve_records(struct conn *conn, const char *name, uint16_t type);
