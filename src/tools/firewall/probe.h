/* The self-check. Its packets cannot leave this namespace even if no rule holds: they go to
 * loopback, or to multicast groups that end at the interface. */
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

/* For any user: the rules refuse every direct way out. */
MUST_USE int probe_closed(struct error *err);
/* The same, and lookups and connections reach the daemon. */
MUST_USE int probe_confined(struct error *err);
/* For root: the gateway's ID is let out of every interface. */
MUST_USE int probe_gateway(uid_t id, struct error *err);
