/* The self-check: whether the firewall of this network namespace holds. Its packets cannot leave
 * the namespace even if no rule holds: they go to loopback, or to multicast groups that end at the
 * interface. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* For any user: the rules refuse every direct way out. */
MUST_USE int status_check_closed(struct error *err);
/* The same, and lookups and connections reach the daemon. */
MUST_USE int status_check_confined(struct error *err);
/* For root: the gateway's ID is let out of every interface. */
MUST_USE int status_check_gateway(uid_t id, struct error *err);

/* For any user: a daemon runs, and status_check_confined() passes. */
bool firewall_is_on(void);
