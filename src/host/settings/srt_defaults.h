/* The defaults of sandbox-runtime that belong to its command, not to its settings format. */
#pragma once

#include "lib/policy/policy.h"

/* ~/.srt-settings.json. The caller frees it. */
MUST_USE char *srt_settings_path(void);

/* Adds the variables for its proxy, its temporary directory, and its mandatory denies below the
 * current directory. `settings_file` is a string, or NULL if there is none. */
void srt_defaults_add(struct policy *policy, const char *settings_file);
