/* The forms in which `bawn stage` shows a stage. */
#pragma once

#include "host/stage/review.h"

struct stage_view {
    const char *workspace;
    const struct review *review;
    const json_t *history; /* host/stage/history.h */
    bool stat;             /* without the patches */
    bool raw;              /* the files' bytes are not escaped */
    bool paged;
};

/* These print to stdout and return the exit status. */
int stage_view_text(const struct stage_view *view);
int stage_view_json(const struct stage_view *view);
int stage_view_list(const char *state, bool json);

/* "added", "deleted" or "modified". */
const char *stage_view_status(const struct change *change);
/* "file", "directory", "symlink" or "special file". */
const char *stage_view_type(uint64_t mode);
