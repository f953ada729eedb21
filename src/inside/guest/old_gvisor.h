/* Debian 12's gVisor refuses AT_NO_AUTOMOUNT, which ls and stat pass for every file, and no
 * gVisor can rename a directory of a staged workspace. */
#pragma once

#include "lib/base/strv.h"

/* Has the command preload the library that makes up for both. */
void old_gvisor_mend_stat(struct strv *environment);
