/* The network namespace that the firewall finds itself in. */
#pragma once

#include "lib/base/error.h"

/* Fails if this namespace is, or may be, the one that a machine's own services use. */
MUST_USE int place_check_container(struct error *err);

/* connect() needs a route to a stand-in address before any rule sees the packet. Where there is
 * none, as without IPv4, this puts their range on the loopback device. */
MUST_USE int place_add_route(struct error *err);
void place_remove_route(void);
