/* What each limit means to the two versions of cgroups. */
#pragma once

#include "lib/cgroup/cgroup.h"
#include "lib/policy/policy.h"

struct controller {
    enum key key;
    const char *name;
    /* `value` is the rule's number. */
    int (*set)(const struct cgroup *group, uint64_t value, struct error *err);
    /* Where the times that it stopped something are counted: version 1, then 2. May be NULL. */
    const char *counter_files[2];
    const char *counter_key;
    const char *effect;
};

enum {
    CONTROLLER_COUNT = 3
};
extern const struct controller CONTROLLERS[CONTROLLER_COUNT];
