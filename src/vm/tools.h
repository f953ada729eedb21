/* The host's programs that a virtual machine needs. */
#pragma once

#include "base/macros.h"

/* Looks in the system's directories, not on PATH, which may lead into the workspace. Returns NULL
 * or a path that the caller frees. */
MUST_USE char *tool_find(const char *name);
