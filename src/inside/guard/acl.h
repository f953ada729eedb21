/* Access control lists that name users or groups which the sandbox's namespace lacks. Inside, each
 * such id reads as -1, and a list with one cannot be set. */
#pragma once

#include "inside/guard/call.h"

/* For a list that the kernel has refused for `target`. Looks for the file that it was read from,
 * and has the launcher, which sees the real ids, copy it from there. Returns whether it did. */
bool acl_copy_unmapped(const struct call *call, int target, const char *path, const char *name,
                       const char *value, size_t size);
