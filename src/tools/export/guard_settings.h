/* The rules for files that `bawn run` enforces inside a container, where something else has the
 * network. */
#pragma once

#include "tools/export/export.h"

bool guard_settings_hold(enum key key);

/* As export_settings(). Whoever calls that for the other keys names what is not expressed. */
MUST_USE json_t *guard_settings(const struct policy *policy, struct export_result *result);
