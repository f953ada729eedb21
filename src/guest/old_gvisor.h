/* Debian 12's gVisor refuses AT_NO_AUTOMOUNT, which ls and stat pass for every file. */
#pragma once

#include "base/strv.h"

/* If this kernel does so, has the command preload a library that leaves the flag out. */
void old_gvisor_mend_stat(struct strv *environment);
