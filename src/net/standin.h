/* Stand-in addresses: each name that the resolver answers gets one in 198.18.0.0/15 (RFC 2544) and
 * one in fd62:6177:6e00::/96, so a connection to it says which name was meant. Not thread-safe. */
#pragma once

#include "base/strv.h"
#include "policy/host.h"

#include <jansson.h>

enum {
    STANDIN_MOST_NAMES = 100000,
    STANDIN_IPV4_BITS = 15,
};

/* Zero-initialise it. */
struct standins {
    struct strv names;
    json_t *numbers; /* by name */
};

/* The sandbox's own address in each range. Clients that see none but loopback skip the lookup. */
void standin_own(enum host_kind kind, struct host *address);
/* Returns false when there are too many names. */
MUST_USE bool standin_for(struct standins *standins, const struct host *name, enum host_kind kind,
                          struct host *address);
/* Replaces a stand-in by its name, and leaves any other address as it is. */
void standin_restore(const struct standins *standins, struct host *address);
void standins_free(struct standins *standins);
