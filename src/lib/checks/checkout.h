/* Lets git check out the protected names that a repository tracks, with the versions that the
 * launcher knows to be the user's (host/git/versions.h).
 *
 * git writes a file that has one of bawn's work names. At the command's next call, if nobody has
 * it open for writing and the launcher admits its content, it is renamed into place. It is the same
 * inode, so git's index describes it. If it is refused, git's new index is refused too. */
#pragma once

#include "lib/checks/op_check.h"

/* For an operation that is allowed, before it is done. Returns 0, or a negative errno for it. */
MUST_USE int checkout_observe(struct checker *checker, const struct file_op *op);
/* Whether a refused operation could be part of a checkout. */
bool checkout_may_be(const struct op_check *check);
/* For such a one, under the exclusive lock. Returns false if the refusal stands. Otherwise it has
 * been done, and *result is the call's. */
MUST_USE bool checkout_perform(const struct op_check *check, int *result);
/* Installs or refuses the files that git has closed; with `last`, all of them. Call it without the
 * lock. With none waiting it is one atomic load. */
void checkout_settle(struct checker *checker, bool last);
