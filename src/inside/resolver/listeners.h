/* The listeners that a start asks for. */
#pragma once

#include "inside/resolver/network.h"
#include "lib/protocol/start.h"

/* The caller is in a network namespace with no way out, and may bind port 53 there. */
MUST_USE struct network *listeners_open(const struct start *start, bool ipv6, struct error *err);
/* Serves them from a thread of its own, which has no capability. */
MUST_USE int listeners_serve(struct network *network, struct error *err);
