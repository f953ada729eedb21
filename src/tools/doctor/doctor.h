/* Whether this machine can run a sandbox. Each error and fix is the one that a run would give. */
#pragma once

#include "host/settings/settings.h"
#include "tools/findings/findings.h"

/* A lack is a problem if the policy or `use` needs the thing, and else a warning. `use` is the
 * value of --for, or NULL. Returns {"boundaries": [those that can run]}, with a "recommendation"
 * for a use; or NULL if that use is unknown. The caller must have one thread. */
MUST_USE json_t *doctor_examine(const struct settings_request *request, const char *use,
                                struct findings *found, struct error *err);
