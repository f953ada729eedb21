/* Changes that would make git run hooks from a new place, or check files out to one. */
#pragma once

#include "judge/hearing.h"

/* `dot_git` is about to lead to `git_dir`: judges what a relative core.hooksPath finds there. */
void hear_new_work_tree(struct hearing *hearing, const char *dot_git, const char *git_dir);
/* The same for the directory that is now at `present` and becomes a git directory. */
void hear_new_git_dir(struct hearing *hearing, const char *present, const char *git_dir);
/* For a config whose content is known: the key by which it would move the work tree or the hooks to
 * where nothing guards them, or NULL. If it names a new work tree, *tree, which starts as NULL,
 * receives that for the caller to free. */
const char *misplacing_key(struct judge *judge, const struct write_facts *facts, char **tree);
/* After the verdict on that config: judges and protects the hooks in `tree`, unless it is NULL. */
void hear_configured_work_tree(struct hearing *hearing, const char *git_dir, const char *tree);
