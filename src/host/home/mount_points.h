/* The names in the workspace's store on which the areas of a layout are mounted. They outlast the
 * run, since another may be using them. A later run that is alone removes those that it does not
 * need, so that what is absent does not show as empty. */
#pragma once

#include "lib/policy/policy.h"

/* Makes the points, links and directories that policy->layout needs in its store, which `store` is
 * open on, and leaves a shared lock on that descriptor. What a command left in the way is renamed,
 * with a warning. */
MUST_USE int mount_points_make(struct policy *policy, int store, struct error *err);

/* An O_PATH descriptor of a directory beneath the store, reached through no link; or -1. */
MUST_USE int mount_points_open(int store, const char *relative);
