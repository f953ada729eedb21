/* The git directory as a whole.
 *
 * The judge upholds one invariant: whatever has the shape of a git directory was either left so by
 * the user or judged. Changes inside one are judged by their role, and the change that completes
 * the shape is judged on everything that is already there. */
#pragma once

#include "judge/hearing.h"

/* Whether making this name gives its parent the shape of a git directory. */
bool completes_git_shape(struct hearing *hearing, const struct judge_end *end, const char *folded);
/* Judges what a directory holds as if it were being put into the git directory `to`. */
void audit_git_dir(struct hearing *hearing, const struct judge_end *directory, const char *to);
/* Audits whatever git would read differently once a directory is renamed. */
void audit_move(struct hearing *hearing, const struct judge_end *from, const char *to);

/* The fact of that name. `link_text` is for a symbolic link, and may be NULL. */
bool leads_to_git_dir(const struct judge *judge, const struct write_facts *facts,
                      const char *link_text);
