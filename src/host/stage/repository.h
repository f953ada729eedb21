/* The git directories that a stage has touched. */
#pragma once

#include "host/stage/scan.h"

/* It points into the changes. Those from `first` up to `end` are inside. */
struct repository {
    const char *path;     /* absolute */
    const char *relative; /* to its tree: "." or such as "sub/.git" */
    const struct tree_ends *tree;
    struct change *first;
    struct change *end;
    bool diverged; /* some of its changes are `by_git` */
};

/* An array that ends with a NULL `path`. The caller frees it. */
MUST_USE struct repository *repositories_find(const struct changes *changes);
/* The path of a change within the git directory. */
const char *repository_name(const struct repository *repository, const struct change *change);

/* Where the user has used a repository too, its refs and index cannot be applied as files. This
 * sets `by_git` for those, in place of `conflict`. */
void repositories_mark(const struct store *store, struct changes *changes);

/* A path in a git directory, less any "worktrees/NAME/": a linked work tree has the same names as
 * the main one, in a directory of its own. */
const char *git_file_in_work_tree(const char *name);
/* Whether such a path is part of the refs, their logs or an index. */
bool git_file_is_state(const char *name);
/* Whether it is an index, or a part of one. */
bool git_file_is_index(const char *name);
