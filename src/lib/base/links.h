/* Which symbolic links decide where a path leads. */
#pragma once

#include "lib/base/strv.h"

/* Adds the real location of every link that resolving the absolute `path` passes through. */
void links_on_path(const char *path, struct strv *links);
