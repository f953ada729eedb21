/* The guard's part in withholding secret files; run/withholding.h has the launcher's. */
#pragma once

#include "judge/state.h"

/* Before an allowed change: tells the launcher if a secret file could come of it, so that it is not
 * taken for the user's. */
void withheld_claim(const struct judge *judge, const struct judge_op *op,
                    const struct ruling *ruling);
/* Has the launcher apply an edit of the copy that covers a git config. -1 with errno set. */
MUST_USE int withheld_edit(const struct judge *judge, const char *path, const struct buf *content);
