/* What one start of the firewall has decided and opened. The rules and the daemon both follow it.
 */
#pragma once

#include "tools/firewall/targets.h"

#include <sys/types.h>

/* Where Docker answers names on a user-defined network. */
#define DOCKER_RESOLVER "127.0.0.11"

enum firewall_family {
    FAMILY_IPV4,
    FAMILY_IPV6,
    FAMILY_COUNT,
};

/* Its descriptors start at -1, and those of IPv6 stay so where the namespace has none. */
struct firewall_plan {
    const struct policy *policy;
    struct targets targets;
    uid_t id;           /* the gateway's user and group */
    bool behind_docker; /* the gateway's own lookups go to DOCKER_RESOLVER */
    int resolvers[FAMILY_COUNT];
    int listeners[FAMILY_COUNT];
    int drops; /* tools/firewall/drops.h, or -1 */
};
