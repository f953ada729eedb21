/* Keeps hidden paths from misleading the git of the workspace. It fails on a file that it cannot
 * read, and takes the files of an empty directory for deleted. */
#pragma once

#include "host/plan/plan.h"

/* Marks the hidden directories that hold tracked files as closed. Adds the hidden files to what git
 * reads as .git/info/exclude, unless it ignores them already. */
void git_view_plan(const struct policy *policy, struct plan *plan);
