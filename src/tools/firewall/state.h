/* The firewall's directory. The daemon holds a write lock on a file there, which only root could
 * take and which ends with the process, so a file left from before a restart means nothing. */
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

#define FIREWALL_DIRECTORY "/run/bawn-firewall"
#define FIREWALL_LOG FIREWALL_DIRECTORY "/log"

/* Makes the directory and waits for other starts and removals, which then wait for this process. */
MUST_USE int state_enter(struct error *err);

/* In the daemon, as root: returns a descriptor to hold for life. */
MUST_USE int state_claim(struct error *err);
/* From here on state_daemon() reports the daemon that claimed last. */
MUST_USE int state_publish(struct error *err);

/* The ID of this network namespace's daemon: 0 if there is none, -1 if it cannot be seen from this
 * PID namespace. Any user may ask. */
pid_t state_daemon(void);
/* Ends that daemon. Returns its ID, or 0 if there was none. */
MUST_USE pid_t state_stop_daemon(struct error *err);
