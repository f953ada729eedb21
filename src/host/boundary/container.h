/* A container of podman's or docker's around the guest. On the gvisor boundary, runsc is the
 * engine's runtime. */
#pragma once

#include "host/sandbox/launch.h"

/* As in host/boundary/boundary.h. */
MUST_USE pid_t container_start(struct launch *launch, struct error *err);
MUST_USE int container_check(const struct policy *policy, struct error *err);
