/* Init's network thread: it sets the namespace up while init mounts, then serves its listeners. */
#pragma once

#include "net/network.h"
#include "sandbox/launch.h"

#include <semaphore.h>

struct inner_network {
    const struct launch *launch;
    bool new_namespace;
    int namespace_fd;
    sem_t settled;
    struct network *served; /* NULL after a failure */
    struct error failure;
};

/* With `new_namespace`, makes and configures a network namespace. Without, the caller is in one
 * that has no way out, and may bind port 53 there. */
MUST_USE int inner_network_begin(struct inner_network *network, const struct launch *launch,
                                 bool new_namespace, struct error *err);
/* Waits for the set-up, and moves the calling thread into the new namespace. */
MUST_USE int inner_network_join(struct inner_network *network, struct error *err);
