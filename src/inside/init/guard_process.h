#pragma once

#include "lib/base/error.h"
#include "lib/protocol/plan.h"

#include <sys/types.h>

/* Starts the guard as PID 1 of new PID and network namespaces. It shares the caller's root until
 * MSG_MOUNTED. `passed` is every descriptor that the guard inherits. */
MUST_USE pid_t guard_process_start(const struct init_head *head, const int *passed, size_t count,
                                   struct error *err);
