/* The first step of a run: its policy, its user and its boundary. */
#pragma once

#include "host/run/run.h"

/* Acts on --user. Another user has another home, with other settings, stages and secrets to hide,
 * so the policy is then loaded again. */
MUST_USE int load_as_user(const struct settings_request *request, struct policy *policy,
                          struct error *err);

/* Chooses the boundary, sets the limits that it does not set itself, and acts on --user, which
 * gives up the right to set them. The caller frees *limits, after a failure too. */
MUST_USE int load_boundary(const struct settings_request *request, struct policy *policy,
                           const struct boundary **boundary, struct limits **limits,
                           struct error *err);

/* All of that, after loading the settings. It also prepares the home, and prints the warnings. */
MUST_USE int load_for_run(const struct run_request *request, struct policy *policy,
                          const struct boundary **boundary, struct limits **limits,
                          struct error *err);
