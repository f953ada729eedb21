/* The part of verdict_write() that concerns git directories. */
#pragma once

#include "lib/policy/write.h"

/* Returns why the change is refused, or NULL. Sets by_content, detail and the verdict's hint.
 * `own` says that facts->git_dir is the workspace's. */
const char *git_write_fault(const struct policy *policy, const struct write_facts *facts, bool own,
                            struct write_verdict *result);
