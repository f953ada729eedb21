/* The sandbox's own /proc. */
#pragma once

#include "base/error.h"

/* Mounts a /proc that shows only the sandbox's processes. */
MUST_USE int proc_mount(struct error *err);
/* Makes the machine's settings in it read-only. */
MUST_USE int proc_freeze(struct error *err);
