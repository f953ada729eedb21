/* Steers outward TCP connections in gVisor's network stack, which has neither a seccomp listener
 * nor nftables, but has the older iptables interface. */
#pragma once

#include "lib/base/error.h"

/* Makes every IPv4 address local, and redirects connections to all but loopback to REDIRECT_PORT.
 * Needs CAP_NET_ADMIN, CAP_NET_RAW and runsc's --net-raw. */
MUST_USE int netstack_redirect(struct error *err);
