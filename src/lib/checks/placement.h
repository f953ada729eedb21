/* Changes that would make git run hooks from a new place, or check files out to one. */
#pragma once

#include "lib/checks/op_check.h"

/* `dot_git` is about to lead to `git_dir`: judges what a relative core.hooksPath finds there. */
void check_new_work_tree(struct op_check *op_check, const char *dot_git, const char *git_dir);
/* The same for the directory that is now at `present` and becomes a git directory. */
void check_new_git_dir(struct op_check *op_check, const char *present, const char *git_dir);
/* For a config whose content is known: the key by which it would move the work tree or the hooks to
 * where nothing guards them, or NULL. If it names a new work tree, *tree, which starts as NULL,
 * receives that for the caller to free. */
const char *misplacing_key(struct checker *checker, const struct write_facts *facts, char **tree);
/* After the verdict on that config: judges and protects the hooks in `tree`, unless it is NULL. */
void check_configured_work_tree(struct op_check *op_check, const char *git_dir, const char *tree);
