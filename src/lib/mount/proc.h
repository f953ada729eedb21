/* The sandbox's own /proc. */
#pragma once

#include "lib/base/error.h"

/* A detached /proc of the caller's PID namespace, or -1. */
MUST_USE int proc_create(struct error *err);
/* Takes the result of that, and mounts it. */
MUST_USE int proc_attach(int proc, struct error *err);
/* Makes the machine's settings in it read-only. */
MUST_USE int proc_freeze(struct error *err);
