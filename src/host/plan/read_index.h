/* Read verdicts for many paths. A plan asks about the path of every rule, so trying every rule on
 * each would take quadratic time. */
#pragma once

#include "lib/policy/policy.h"

struct read_index;

/* The policy must outlive it. */
MUST_USE struct read_index *read_index_new(const struct policy *policy);
/* Whether verdict_read() denies the real path. */
bool read_index_hides(const struct read_index *index, const char *path);
void read_index_free(struct read_index *index);
