/* A policy for people and scripts. Nothing here gives the value of a variable that settings or
 * flags set, a proxy's password, or the command that fetches a secret. Callers own the results. */
#pragma once

#include "lib/policy/policy.h"

MUST_USE char *rule_shown_value(const struct rule *rule);
/* NULL if there is nothing to show. */
MUST_USE json_t *rule_shown_detail(const struct rule *rule);
/* Adds the sorted names of the inherited variables that do not reach the command as they are. */
void policy_removed_variables(const struct policy *policy, char *const *inherited,
                              struct strv *names);
/* The output of `bawn policy --json`. */
MUST_USE json_t *policy_listing(const struct policy *policy, char *const *inherited);
