/* Makes programs trust an authority as well as all that they trusted before. */
#pragma once

#include "base/cursor.h"
#include "secrets/ca.h"

/* `authority` is PEM text. With a `directory`, which is that of net/authority.h, what is sent is
 * also kept there if it can be. */
MUST_USE int trust_provide(const struct policy *policy, enum ca_clients clients,
                           struct cursor authority, const char *directory, int channel,
                           struct error *err);
