/* The guard's part in withholding secret files; host/secret_files/withholding.h has the launcher's.
 */
#pragma once

#include "lib/checks/state.h"

/* Before an allowed change: tells the launcher if a secret file could come of it, so that it is not
 * taken for the user's. */
void withheld_claim(const struct checker *checker, const struct file_op *op,
                    const struct op_verdict *op_verdict);
/* Has the launcher apply an edit of the copy that covers a git config. -1 with errno set. */
MUST_USE int withheld_edit(const struct checker *checker, const char *path,
                           const struct buf *content);
