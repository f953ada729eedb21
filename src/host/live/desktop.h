/* The user's terminal and desktop, outside the sandbox. */
#pragma once

#include "lib/policy/policy.h"

/* Rings the terminal, and sends a desktop notice where there is one. */
void desktop_alert(const struct policy *policy, const char *host);

/* Opens an http or https URL in the user's browser. */
MUST_USE int desktop_open(const struct policy *policy, const char *url, struct error *err);
