/* Stand-in addresses: each name that the resolver answers gets one in 198.18.0.0/15 (RFC 2544) and
 * one in fd62:6177:6e00::/96, so a connection to it says which name was meant. The address
 * follows from the name unless another name has it, so one that a client kept from an earlier
 * resolver does not lead to another host. Not thread-safe. */
#pragma once

#include "policy/host.h"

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
