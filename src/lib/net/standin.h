/* Stand-in addresses: each name that the resolver answers gets one in 28.18.0.0/15 and one in
 * 3ffe:6261:776e::/96, so a connection to it says which name was meant. No public server is in
 * either range, yet neither is reserved: clients that guard against request forgery refuse those.
 * The address follows from the name unless another name has it, so one that a client kept from an
 * earlier resolver does not lead to another host. Not thread-safe. */
#pragma once

#include "lib/policy/host.h"

#include <jansson.h>

enum {
    STANDIN_MOST_NAMES = 100000,
    STANDIN_IPV4_BITS = 15,
};

/* Zero-initialise it. */
struct standins {
    json_t *names; /* by number */
};

/* The sandbox's own address in each range. Clients that see none but loopback skip the lookup. */
void standin_own(enum host_kind kind, struct host *address);
/* Returns false when there are too many names. */
MUST_USE bool standin_for(struct standins *standins, const struct host *name, enum host_kind kind,
                          struct host *address);
/* Replaces a stand-in by its name, and leaves any other address as it is. */
void standin_restore(const struct standins *standins, struct host *address);
void standins_free(struct standins *standins);
