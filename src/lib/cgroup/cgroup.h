/* One cgroup of bawn's own, beneath the one that it was started in. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

#include <stdint.h>

struct cgroup {
    char *parent;
    char *path;
    int directory; /* locked, to show that a live run owns it */
    int entrance;  /* the file that takes a process ID */
    bool unified;  /* version 2 */
};

/* As cgroup_locate(), for this process. */
MUST_USE char *cgroup_current(const char *controller);
/* The number after `key` in one of the group's control files, or 0. */
uint64_t cgroup_read_counter(const struct cgroup *group, const char *file, const char *key);

/* Also removes the empty groups that killed runs left in `parent`. Close it even after failure. */
MUST_USE int cgroup_create(const char *parent, bool unified, struct cgroup *group,
                           struct error *err);
/* Waits a few seconds at most for the last processes to go. */
void cgroup_remove(const struct cgroup *group);
void cgroup_close(struct cgroup *group);
