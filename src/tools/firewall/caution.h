/* What the user should hear about a start that succeeds. */
#pragma once

#include "lib/policy/policy.h"

/* Whether a rule of this key is the firewall's to enforce. */
bool firewall_enforces(enum key key);

/* Adds a warning for rules that a firewall does not enforce, and for allows that someone other than
 * root could change before the next start. */
void caution_policy(const struct policy *policy, struct strv *warnings);
