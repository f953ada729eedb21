/* The vm boundary: a kernel of its own, behind QEMU. docs/reference/vm.md describes it. */
#pragma once

#include "host/sandbox/launch.h"

/* As host/boundary/boundary.h asks. */
MUST_USE pid_t vm_start(struct launch *launch, struct error *err);
