/* A write under one name of a file changes its other names, which get no record of it. This tells
 * up to when the runs of a timeline were changing such a file. */
#pragma once

#include "host/undo/timeline.h"

/* Zero-initialise it. */
struct shared_files {
    json_t
        *files; /* by inode: a bound for each name that is unsettled; under "", the last settling */
    json_t *inodes; /* by run and path: the files that changed there since it was last settled */
};

void shared_files_take(struct shared_files *shared, const struct timeline_source *record);

/* In ns, or 0. */
uint64_t shared_files_settled(const struct shared_files *shared, uint64_t inode);

void shared_files_free(struct shared_files *shared);
