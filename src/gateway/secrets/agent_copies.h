/* An agent's copies of the user's settings and sign-in, with stand-ins for their secrets. */
#pragma once

#include "gateway/secrets/vault.h"

/* Brings the copies of each prepared agent up to date, before vault_fill(). What the agent has
 * changed in one is kept, unless the user has changed the same value since. */
MUST_USE int agent_copies_refresh(struct secrets *secrets, const struct policy *policy,
                                  struct error *err);
