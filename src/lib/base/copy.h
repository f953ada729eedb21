/* Copying between open regular files. */
#pragma once

#include "lib/base/macros.h"

/* By a reflink where the filesystem has them, and otherwise from and to the descriptors' offsets.
 * Returns -1 with errno set. */
MUST_USE int copy_bytes(int from, int to);

/* Also the extended attributes that can be set, the permissions and the times. */
MUST_USE int copy_whole(int from, int to);
