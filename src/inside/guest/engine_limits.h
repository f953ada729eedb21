/* The limits of a container as its own cgroup shows them. An engine that cannot set one only warns,
 * so its word is not taken. */
#pragma once

#include "lib/policy/policy.h"

/* Fails, naming it, if a limit of the policy is not in force. */
MUST_USE int engine_limits_check(const struct policy *policy, struct error *err);
/* Sends an event for each limit that was hit. */
void engine_limits_report(const struct policy *policy, int events);
