/* --learn: writes the rules that a run lacked, once its sandbox is gone. */
#pragma once

#include "host/run/run.h"

struct learn;

/* Checks that the file can be written without loss, and protects it in the policy, which must
 * outlive the result. The run needs `watch_reads`. */
MUST_USE struct learn *learn_new(const char *file, struct policy *policy, struct error *err);
struct observer learn_observer(struct learn *learn);
/* Takes NULL too. */
void learn_free(struct learn *learn);
