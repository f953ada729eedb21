/* What git makes of the paths in a work tree, as far as that shows without running it. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>

/* Set `root` to a real path and zero the rest. Files are read when they are first needed. */
struct work_tree {
    const char *root;
    const char *shown_exclude; /* NULL, or what git reads in place of its own ignore file */
    char *git_dir;
    struct buf index;
};

/* The path of the repository's own ignore file, which the caller frees; NULL outside git. */
MUST_USE char *work_tree_exclude_file(struct work_tree *tree);
/* These take a real path beneath the root. In doubt, it is not ignored. */
bool work_tree_tracks(struct work_tree *tree, const char *path);
bool work_tree_ignores(struct work_tree *tree, const char *path);
void work_tree_free(struct work_tree *tree);

#define autoworktree __attribute__((cleanup(work_tree_free)))
