/* Confines a whole network namespace: nftables lets only the gateway out, and steers everyone
 * else's lookups and connections to it. These need root and CAP_NET_ADMIN. */
#pragma once

#include "lib/policy/policy.h"

/* Zero-initialise it. */
struct firewall {
    bool closed;  /* whatever else happens, nothing but the gateway gets out */
    pid_t ending; /* the daemon that was replaced */
};

/* Lets nothing in or out, and ends any gateway. Without `force` it refuses the machine's own
 * namespace. Call it before anything that can fail, loading the policy included. Other starts
 * and removals wait until this process ends. */
MUST_USE int firewall_close(struct firewall *firewall, bool force, struct error *err);
/* Starts the gateway and checks the result. After a failure the network is closed. `id` names the
 * gateway's user ID, or is NULL. What the user should hear is added to `warnings`. */
MUST_USE int firewall_open(struct firewall *firewall, const struct policy *policy, const char *id,
                           struct strv *warnings, struct error *err);

/* Ends the gateway and takes the rules away, if there are any. */
MUST_USE int firewall_remove(struct error *err);
