/* For an agent that keeps the transcripts of all projects in one directory, as files of JSON
 * lines. Those of this workspace are copied in and out. A file of the user's only ever grows. */
#pragma once

#include "lib/policy/policy.h"

/* Brings both sides up to date. `root` is the agent's state directory. */
void agent_transcripts_sync(const struct policy *policy, const json_t *agent, int root,
                            struct strv *warnings);
