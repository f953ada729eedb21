/* Parts of the defaults by themselves, with no settings read. Each fills a zeroed policy, and
 * `workspace` is that of --workspace, or NULL. */
#pragma once

#include "lib/policy/policy.h"

/* Only the home, the starting directory and the workspace, if there is one. */
MUST_USE int partial_find_workspace(const char *workspace, struct policy *policy,
                                    struct error *err);
/* Those, and the .env files that are hidden there. */
MUST_USE int partial_hide_dotenv(const char *workspace, struct policy *policy, struct error *err);
/* The rules that hide credential stores and remove variables, for the directories of `like`. */
void partial_hide_secrets(const struct policy *like, struct policy *policy);
