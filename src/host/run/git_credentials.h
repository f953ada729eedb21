/* Lets git sign in over HTTPS with the stand-ins of --secret. */
#pragma once

#include "lib/policy/policy.h"

/* Adds a credential helper for each host that a secret of the user's goes to. */
void git_credentials_add(const struct policy *policy, struct strv *environment);
