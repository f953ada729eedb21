/* The `agents` setting: how a whole agent lives inside. It gets a state directory of its own for
 * each workspace, so that nothing it writes there is read by a run outside. The user's settings are
 * linked or copied into it, and only this workspace's transcripts are shared. */
#pragma once

#include "base/buf.h"
#include "policy/policy.h"

/* Adds `argv` to `command`, with the arguments that an entry has for that program. */
void agent_command(const struct policy *policy, char *const *argv, struct strv *command);
/* A warning if `program` has a profile that is not in use, else NULL. The caller frees it. */
MUST_USE char *agent_hint(const struct policy *policy, const char *program);

/* After a run: passes the agents' new transcripts on to the user's own directories. */
void agents_finish(const struct policy *policy, struct buf *summary);

/* Whether settings_prepare_run() has made the state directory of this KEY_AGENT rule. */
bool agent_is_prepared(const struct rule *rule);
/* Adds the names in the user's directory that a pattern matches. */
void agent_matches(const json_t *agent, const char *pattern, struct strv *names);
/* The user's file for an entry of "copy" and one name that it matches. The caller frees it. */
MUST_USE char *agent_copy_source(const json_t *agent, const json_t *entry, const char *name);
/* Whether bawn may pass on what is at the real path. An agent's files are hidden by default from
 * all but that agent; no other rule gives way. */
bool agent_may_read(const struct policy *policy, const char *path);

/* The file's content if that is a JSON object, else NULL. */
MUST_USE json_t *agent_file_object(const char *path);
/* The value at a place such as "tokens.id_token", or NULL. */
json_t *json_at(const json_t *root, const char *place);
