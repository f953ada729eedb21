/* What is settled for the guard before it starts. The guard links none of it. */
#pragma once

#include "lib/base/error.h"

/* Whether this kernel can run the guard. The error says what is missing. */
MUST_USE int guard_available(struct error *err);

/* Opens the file by which the guards of one user keep out of each other's way. Call it before the
 * mount namespace is made: a mount with a file open for writing cannot be made read-only. */
MUST_USE int guard_open_interlock(struct error *err);
