/* Running a command in a named sandbox, which is started if there is none. */
#pragma once

#include "host/settings/settings.h"

enum {
    DEFAULT_IDLE_MS = 15 * 60 * 1000,
};

struct join {
    const struct settings_request *settings; /* for a sandbox that must be started */
    const char *name;
    char *const *argv;
    uint64_t idle_ms; /* it ends once no command has run in it for this long */
};

/* Like run_requested(). */
int join_requested(const struct join *join);
