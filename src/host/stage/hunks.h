/* The hunks of a unified diff. No I/O happens here. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"

/* Zero-initialise it, and free `text`. */
struct hunks {
    struct buf text; /* whole lines, with the content's bytes as they are */
    size_t added;
    size_t removed;
};

/* Adds the shortest diff, except that a stretch which needs thousands of edits is shown as
 * replaced whole, which bounds the time. */
void hunks_between(struct cursor before, struct cursor after, struct hunks *hunks);
