/* A file has a second path wherever its filesystem is mounted twice, as WSL 2 does with the root
 * and as bind mounts do. A hidden path must be hidden there too. */
#pragma once

#include "lib/base/mount_table.h"
#include "lib/base/strv.h"

/* Adds the other paths of each real path in `paths`. A mount of something beneath one of the
 * paths counts as well. */
void aliases_find(const struct mount_table *table, const struct strv *paths, struct strv *aliases);
