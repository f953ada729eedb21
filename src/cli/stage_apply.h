/* How the command line reports an apply or a rollback. */
#pragma once

#include "host/stage/apply.h"

/* Applies, or with `roll_back` undoes, showing progress on stderr if it takes long. Prints the
 * outcome and returns the exit status: 1 if a path was refused. */
int stage_apply_and_report(struct store *store, struct apply_request *request, bool roll_back);
