/* Warm caches without an overlay. The first time that a run looks into a directory of a cache, it
 * gets the names that the host's has and it lacks. A file is a hard link where that can be, which
 * the guard separates before any change (guard/hard_links.h), and otherwise a copy.
 *
 * A record for each directory lists the files that were brought, each as its inode, its time and
 * its name, with a NUL. Those follow the host's. A file that the command wrote stays. */
#pragma once

#include <jansson.h>

struct caches {
    const char *records; /* their directory */
    json_t *filled;      /* the set of directories that are done */
};

/* `below` is a clean relative path, or "". */
void caches_fill_way(const struct caches *caches, const char *hosts, const char *own,
                     const char *below);
