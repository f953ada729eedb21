/* The gateway reads hostile bytes with the user's secrets in memory. This takes from it what a flaw
 * could be turned to, and leaves what name resolution and certificate checks need. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"

/* Afterwards the process cannot be traced or dumped, has no capabilities, and cannot run a program,
 * fork, signal, or write a file. Where the kernel has Landlock, it reads only the system's
 * directories and `readable`. Call it before the first thread. */
MUST_USE int confine(const struct strv *readable, struct error *err);
