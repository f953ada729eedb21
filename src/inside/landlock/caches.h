/* Warm caches without an overlay. The first time that a run looks into a directory of a cache, it
 * gets the names that the host's has and it lacks, and the files that are newer there. A file is a
 * hard link where that can be, which the guard separates before any change (guard/hard_links.h),
 * and otherwise a copy. */
#pragma once

#include <jansson.h>

/* `below` is a clean relative path, or "". `filled` is the set of directories that are done. */
void caches_fill_way(json_t *filled, const char *hosts, const char *own, const char *below);
