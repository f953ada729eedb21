/* The record of the git targets that were once seen untracked. It exists because a sandbox can
 * write the index. Version 1 has one line for each, in the judge's spelling. Those of directories
 * that are gone are dropped once it is large. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

MUST_USE int untracked_read(struct strv *lines, struct error *err);
MUST_USE int untracked_record(const struct strv *lines, struct error *err);
