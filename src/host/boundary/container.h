/* A container of podman's or docker's around the guest. */
#pragma once

#include "host/sandbox/launch.h"

/* As in host/boundary/boundary.h. */
MUST_USE pid_t container_start(const struct launch *launch, struct error *err);
MUST_USE int container_check(const struct policy *policy, struct error *err);
/* The same with runsc for the engine's runtime. */
MUST_USE pid_t container_start_gvisor(const struct launch *launch, struct error *err);
