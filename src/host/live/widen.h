/* Adds a rule of `bawn allow` to a sandbox that runs. */
#pragma once

#include "host/sandbox/sandbox.h"

/* How the fix ends if a rule is good, and only needs a restart. */
#define WIDEN_LATER "or after `bawn allow --always`"

/* A copy of the policy with a copy of the rule. The caller destroys it. */
MUST_USE struct policy *widen_policy(const struct policy *policy, const struct rule *rule,
                                     struct error *err);

/* Puts `next`, which is the sandbox's policy with that rule, in force. After a failure nothing has
 * changed. `program` is the command's. `next` must outlive the sandbox. */
MUST_USE int widen_sandbox(struct sandbox *sandbox, struct policy *next, const struct rule *rule,
                           const char *program, struct error *err);

/* Listens on the host's loopback, for a port inside. */
MUST_USE int widen_publish(struct sandbox *sandbox, uint16_t host_port, uint16_t port,
                           struct error *err);
