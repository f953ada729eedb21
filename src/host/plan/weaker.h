/* What mounts alone can hold, for `--allow-weaker guard`. */
#pragma once

#include "lib/policy/policy.h"

/* Adds the existing paths inside the grants that must be mounted read-only, parents first. They are
 * real, but the last name may be a link that leads to a protected path. Fails, naming the rule, if
 * a glob needs too long a search. */
MUST_USE int weaker_read_only_paths(const struct policy *policy, struct strv *paths,
                                    struct error *err);
/* What that mode cannot hold, as one sentence. */
const char *weaker_limits(void);
