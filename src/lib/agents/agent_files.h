/* Where an entry of the `agents` setting finds the user's files. */
#pragma once

#include "lib/policy/policy.h"

/* Whether settings_prepare_run() has made the state directory of this KEY_AGENT rule. */
bool agent_is_prepared(const struct rule *rule);
/* Whether the agent keeps its usual directory, in the workspace's home, with links to its copies.
 */
bool agent_is_in_place(const json_t *agent);
/* Adds the names in the user's directory that a pattern matches. */
void agent_matches(const json_t *agent, const char *pattern, struct strv *names);
/* The user's file for an entry of "copy" and one name that it matches. The caller frees it. */
MUST_USE char *agent_copy_source(const json_t *agent, const json_t *entry, const char *name);
/* Whether bawn may pass on what is at the real path. An agent's files are hidden by default from
 * all but that agent; no other rule gives way. */
bool agent_may_read(const struct policy *policy, const char *path);

/* The value at a place such as "tokens.id_token", or NULL. */
json_t *json_at(const json_t *root, const char *place);

/* The origin of the default rules that hide an agent's files. */
#define ORIGIN_AGENT_SIGN_INS "agent sign-ins"
