/* Finds a process's cgroups from the text of its /proc files. No I/O happens here. */
#pragma once

#include "lib/base/cursor.h"

/* The directory of the cgroup that has this version 1 controller, or for NULL the version 2 cgroup.
 * NULL if there is none, or it is not mounted. The caller frees it. */
MUST_USE char *cgroup_locate(struct cursor cgroups, struct cursor mountinfo,
                             const char *controller);

/* The number on the line "KEY NUMBER", or 0. */
uint64_t cgroup_counter(struct cursor text, const char *key);
