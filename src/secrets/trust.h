/* Makes programs trust an authority as well as all that they trusted before. */
#pragma once

#include "base/cursor.h"
#include "secrets/ca.h"

/* `authority` is PEM text. */
MUST_USE int trust_provide(const struct policy *policy, enum ca_clients clients,
                           struct cursor authority, int channel, struct error *err);
/* The file that holds this system's roots, or NULL. */
const char *trust_system_bundle(void);
