/* The record of the git targets that were once seen untracked. It exists because a sandbox can
 * write the index. Version 1 has one line for each, in the judge's spelling. Those of directories
 * that are gone are dropped once it is large. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* The kind of the event by which the judge has the launcher record its target. */
#define UNTRACKED_EVENT "untracked"

MUST_USE int untracked_read(struct strv *lines, struct error *err);
MUST_USE int untracked_record(const struct strv *lines, struct error *err);
