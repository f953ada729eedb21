/* Without a PID namespace, nothing ends a sandbox with its first process. So the guard has a parent
 * that does nothing else, and whichever of the two lives longer ends the rest. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/plan.h"

/* Returns in the child. Both become subreapers, and get SIGTERM when their parent dies. The parent
 * holds only `control`, so the launcher sees that close once everything is gone. It also removes
 * the plan's scratch directories. */
MUST_USE int outer_reaper_start(int control, const struct plan *plan, struct error *err);

/* Ends every descendant, and removes those. */
void outer_reaper_clean(const struct plan *plan);
