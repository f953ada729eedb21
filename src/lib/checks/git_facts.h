/* Finds git directories by their shape. */
#pragma once

#include "lib/checks/checker.h"
#include "lib/policy/git_dir.h"

/* The marks (lib/policy/git_dir.h) that `directory`/`name` holds, as for an *at() call. One that
 * cannot be looked up counts if `in_doubt` is true. */
unsigned git_marks_at(int directory, const char *name, bool in_doubt);

/* Whether the real path is named .git or has the shape. In doubt, it is. */
bool git_is_guarded(const char *path);
/* The same, but in doubt it is not. */
bool git_is_surely_guarded(const char *path);

/* The role of a real path; `folded` is its protected_fold(). Unless the role is GIT_ORDINARY or
 * GIT_POINTER, *git_dir receives the git directory, for the caller to free. This makes no system
 * call unless the path has a name that would have a role. */
enum git_role git_locate(const char *path, const char *folded, char **git_dir);

/* These two return a real path for the caller to free, and set *shortage if descriptors or memory
 * ran out. The first is NULL for a `.git` file that names nothing. */
MUST_USE char *git_dir_behind(const char *dot_git, bool *shortage);
/* Where the config and the hooks of a git directory are, or will be once it is complete. */
MUST_USE char *git_common_dir(const char *git_dir, bool *shortage);
/* The git directory that has this one among its `worktrees`, or NULL. The caller frees it. */
MUST_USE char *git_worktree_owner(const char *git_dir);
/* The real path that the file or link `pointer` names by `named`. The caller frees it. */
MUST_USE char *git_pointer_target(const char *pointer, const char *named);
