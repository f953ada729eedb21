/* The other work trees of the workspace's repositories. */
#pragma once

#include "lib/base/strv.h"

/* The .git file of the linked work tree that has this git directory, which the caller frees; or
 * NULL. A sandbox can write the directory, so only a file that names it in turn counts. */
MUST_USE char *git_work_tree_pointer(const char *git_dir);
/* Adds that file for each linked work tree of a repository. */
void git_list_work_trees(const char *common, struct strv *pointers);
