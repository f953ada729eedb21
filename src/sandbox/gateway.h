/* Starts and ends the gateway program; net/stream.h has the contract. */
#pragma once

#include "policy/policy.h"

#include <sys/types.h>

struct gateway_process {
    pid_t pid;   /* 0 until it is started */
    int control; /* message socket, once it is started */
};

/* Whether the command must wait for what the gateway provides. */
bool gateway_provides(const struct policy *policy);

/* Starts it on a copy of `streams` and sends it the policy. */
MUST_USE int gateway_spawn(struct gateway_process *gateway, const struct policy *policy,
                           int streams, struct error *err);

/* Ends it if it still runs, and returns its wait status. */
int gateway_reap(struct gateway_process *gateway);
