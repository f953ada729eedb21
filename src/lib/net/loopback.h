/* Configures the only device of a new network namespace. Needs CAP_NET_ADMIN there. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>

/* Brings loopback up with the sandbox's own stand-in addresses. `routed` adds default routes
 * through it, which a redirect needs. Sets *ipv6 to whether the namespace has IPv6. */
MUST_USE int loopback_configure(bool routed, bool *ipv6, struct error *err);
