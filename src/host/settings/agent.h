/* The `agents` setting: how a whole agent lives inside. It gets a state directory of its own for
 * each workspace, so that nothing it writes there is read by a run outside. The user's settings are
 * linked or copied into it, and only this workspace's transcripts are shared. */
#pragma once

#include "lib/agents/agent_files.h"
#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* Adds `argv` to `command`, with the arguments that an entry has for that program. */
void agent_command(const struct policy *policy, char *const *argv, struct strv *command);
/* A warning if `program` has a profile that is not in use, else NULL. The caller frees it. */
MUST_USE char *agent_hint(const struct policy *policy, const char *program);

/* After a run: passes the agents' new transcripts on to the user's own directories. */
void agents_finish(const struct policy *policy, struct buf *summary);

/* Brings both sides up to date, for an agent that keeps the transcripts of all projects in one
 * directory. `root` is its state directory. */
void agent_transcripts_sync(const struct policy *policy, const json_t *agent, int root,
                            struct strv *warnings);

/* The file's content if that is a JSON object, else NULL. */
MUST_USE json_t *agent_file_object(const char *path);
