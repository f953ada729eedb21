/* The native boundary: namespaces, mounts and the guard, on the host's kernel. */
#pragma once

#include "host/sandbox/launch.h"

/* Starts init and returns its process id. It ends when the control socket closes or the caller
 * dies, and takes the whole sandbox with it. */
MUST_USE pid_t native_start(const struct launch *launch, struct error *err);
