/* The guest's root: the host's files, with a /dev, /proc, /sys and scratch space of its own. */
#pragma once

#include "lib/protocol/vm_boot.h"

/* Makes it and enters it. /sys/fs/cgroup shows the caller's cgroup namespace. */
void root_enter(const struct vm_settings *settings);
