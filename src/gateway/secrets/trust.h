/* Makes programs trust an authority as well as all that they trusted before. */
#pragma once

#include "gateway/secrets/ca.h"
#include "lib/base/cursor.h"

/* `authority` is PEM text. With a `directory`, which is that of lib/net/authority.h, what is sent
 * is also kept there if it can be. */
MUST_USE int trust_provide(const struct policy *policy, enum ca_clients clients,
                           struct cursor authority, const char *directory, int channel,
                           struct error *err);
