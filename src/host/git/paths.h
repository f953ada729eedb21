/* What git says about the paths of a work tree, in any format of repository. Names are relative to
 * the work tree, with no slash at either end, except that one ends a directory for
 * git_paths_ignored(). All need the host's git. */
#pragma once

#include "lib/policy/policy.h"

/* Real paths. */
struct git_tree {
    const struct policy *policy;
    const char *work_tree;
    const char *git_dir;
};

/* Adds those of `names` that the index lists, or lists something beneath. The answers are kept in
 * bawn's state under the index's identity, so git runs only for a new index or a new name;
 * otherwise this costs one stat() and one small read. A sandbox can write the index. */
MUST_USE int git_paths_tracked(const struct git_tree *tree, const struct strv *names,
                               struct strv *tracked, struct error *err);

/* Adds those of `names` that an ignore rule covers, whether or not they are tracked. git runs each
 * time. No name may lead through a link. */
MUST_USE int git_paths_ignored(const struct git_tree *tree, const struct strv *names,
                               struct strv *ignored, struct error *err);

/* Whether the workspace's index lists an absolute path in it. False if git cannot say. */
bool git_path_is_tracked(const struct policy *policy, const char *path);
