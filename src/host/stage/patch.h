/* One change in the form of `git diff`. */
#pragma once

#include "host/stage/hunks.h"
#include "host/stage/scan.h"

/* Zero-initialise it. */
struct patch {
    /* Their text also has the headers, which are safe to show. Those start with "diff" and end at
     * "@@". A change of type is a deletion and an addition, as in git. */
    struct hunks hunks;
    bool binary; /* or too large to compare */
    int error;   /* errno, if a side could not be read */
};

#define autopatch __attribute__((cleanup(patch_free)))

/* Relative to the workspace, or absolute for a path outside it. */
const char *change_name(const struct change *change);
/* One version of a file, at a path beneath a directory. */
struct patch_side {
    int directory;
    const char *path;
    const struct identity *file;
};

/* Directories have no patch. */
void patch_between(const char *name, const struct patch_side *old, const struct patch_side *new,
                   struct patch *patch);
void patch_make(const struct change *change, struct patch *patch);
void patch_free(struct patch *patch);

/* As text_escape(), but tabs stay. */
void patch_escape_line(struct buf *out, struct cursor line);
