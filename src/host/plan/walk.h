/* Finds what the read globs match, in one walk of the directories that they can reach. */
#pragma once

#include "host/plan/read_index.h"

/* Adds each path at which the read verdict differs from that of its directory. It follows no link,
 * but adds the target of a link that a deny glob matches to `targets`. */
MUST_USE int walk_read_globs(const struct policy *policy, const struct read_index *reads,
                             struct strv *found, struct strv *targets, struct error *err);
/* Whether that walk hides a real path that no rule names; -1 on failure. */
MUST_USE int walk_hides(const struct policy *policy, const char *path, struct error *err);
