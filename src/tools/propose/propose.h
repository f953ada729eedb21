/* Settings that suit a project, as commented JSON. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* Fills a zeroed policy with the workspace and the files in it that are hidden by default. No
 * settings are read, so the proposal stands by itself. `workspace` is that of --workspace, or NULL.
 * Fails where there is no workspace. The caller frees the policy in either case. */
MUST_USE int propose_load(const char *workspace, struct policy *defaults, struct error *err);

/* What the user still has to do is added to `advice`,
 * and is in the comments too. */
void propose_settings(const struct policy *defaults, struct buf *text, struct strv *advice);
