/* Opens the event file, which the launcher writes with the user's full rights. */
#pragma once

#include "lib/policy/policy.h"

/* Returns a descriptor for appending. Refuses a path that a sandboxed command could have pointed
 * at another file. */
MUST_USE int event_file_open(const struct policy *policy, const char *path, struct error *err);

/* The descriptor that a path such as /dev/stdout or /dev/fd/3 names, or -1. */
int event_file_descriptor(const char *path);
