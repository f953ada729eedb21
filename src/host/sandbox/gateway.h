/* Starts and ends the gateway program; lib/protocol/stream.h has the contract. */
#pragma once

#include "lib/policy/policy.h"

#include <sys/types.h>

struct gateway_process {
    pid_t pid;       /* 0 until it is started */
    int control;     /* message socket, once it is started */
    bool is_trusted; /* gateway_provide_trust() has succeeded, and then `authority` is open */
    int authority;
};

/* Whether the command cannot start before the gateway has run, whatever is kept. */
bool gateway_must_provide(const struct policy *policy);
/* Sends on `channel` what makes the command trust the gateway's authority, without starting the
 * gateway, and adds its variables to `variables`. False if nothing that fits is kept: the gateway
 * must then be started to provide it. */
bool gateway_provide_trust(struct gateway_process *gateway, const struct policy *policy,
                           int channel, struct strv *variables);

/* Starts it on a copy of `streams`. It serves once it has a policy. */
MUST_USE int gateway_spawn(struct gateway_process *gateway, int streams, struct error *err);
MUST_USE int gateway_send_policy(const struct gateway_process *gateway, const struct policy *policy,
                                 struct error *err);

/* Ends it if it still runs, and returns its wait status. */
int gateway_reap(struct gateway_process *gateway);
