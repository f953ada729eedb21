#pragma once

#include "settings/settings.h"

/* Acts on --user. Another user has another home, with other settings, stages and secrets to hide,
 * so the policy is then loaded again. */
MUST_USE int cli_become_user(const struct settings_request *request, struct policy *policy,
                             struct error *err);
