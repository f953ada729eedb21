/* Finds git directories by their shape. */
#pragma once

#include "judge/judge.h"
#include "policy/git_dir.h"

/* The marks (policy/git_dir.h) that `directory`/`name` holds, as for an *at() call. One that
 * cannot be looked up is set in *unknown instead. */
unsigned git_marks_at(int directory, const char *name, unsigned *unknown);

/* Whether the real path is named .git or has the shape. In doubt, it is. */
bool git_is_guarded(const char *path);
/* The same, but in doubt it is not. */
bool git_is_surely_guarded(const char *path);

/* The role of a real path; `folded` is its protected_fold(). Unless the role is GIT_ORDINARY or
 * GIT_POINTER, *git_dir receives the git directory, for the caller to free. This makes no system
 * call unless the path has a name that would have a role. */
enum git_role git_locate(const char *path, const char *folded, char **git_dir);
