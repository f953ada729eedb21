/* Changing the network rules of a run that has started. */
#pragma once

#include "host/settings/settings.h"

/* Fills the zeroed `next` with `first`, the policy that `request` gave, under the network rules of
 * `document`, which is settings as text. Under BASE_SRT those replace the rules of the settings
 * file, and its other keys are passed over. Otherwise they are added, and another key is an error.
 * Managed locks apply; next->notes names each rule that they dropped. */
MUST_USE int update_policy(const struct settings_request *request, const struct policy *first,
                           const char *document, struct policy *next, struct error *err);
