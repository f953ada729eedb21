/* --user: root hands the run to another account. */
#pragma once

#include "lib/policy/policy.h"

/* Becomes the policy's user for good: NAME, UID, either with :GROUP, or "owner" for the workspace's
 * owner. Sets the groups, HOME, USER and LOGNAME and removes the XDG variables that name another's
 * directories, so that state and caches are that user's. Returns 0 if there was nothing to change,
 * or 1, after which the caller loads the policy again and passes both to user_check_policy(). Call
 * it before anything is created for the run, limits_create() aside. */
MUST_USE int user_switch(const struct policy *policy, struct error *err);

/* Fails if the change of user lost a settings file or changed a limit, since a rule would then go
 * unenforced. */
MUST_USE int user_check_policy(const struct policy *before, const struct policy *after,
                               struct error *err);
