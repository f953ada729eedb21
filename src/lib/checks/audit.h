/* The git directory as a whole.
 *
 * The checker upholds one invariant: whatever has the shape of a git directory was either left so
 * by the user or judged. Changes inside one are judged by their role, and the change that completes
 * the shape is judged on everything that is already there. */
#pragma once

#include "lib/checks/op_check.h"

/* Whether making this name gives its parent the shape of a git directory. */
bool completes_git_shape(struct op_check *op_check, const struct file_place *end,
                         const char *folded);
/* Judges what a directory holds as if it were being put into the git directory `to`. */
void audit_git_dir(struct op_check *op_check, const struct file_place *directory, const char *to);
/* Audits whatever git would read differently once a directory is renamed. */
void audit_move(struct op_check *op_check, const struct file_place *from, const char *to);

/* The fact of that name. `link_text` is for a symbolic link, and may be NULL. */
bool leads_to_git_dir(const struct checker *checker, const struct write_facts *facts,
                      const char *link_text);
