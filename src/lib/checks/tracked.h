/* Whether a hooks directory or an include is part of what git tracks, so that checkouts must be
 * able to write it. The command can write the index, so what was once untracked stays so. These
 * need the checker's mutex. */
#pragma once

#include "lib/checks/state.h"

struct repository {
    struct checker *checker;
    const char *work_tree; /* NULL if it has none */
    const char *git_dir;   /* these two may not exist yet */
    const char *common;
    bool own; /* the workspace's, or one around it */
};

/* For a real path. */
bool target_is_tracked(const struct repository *repository, const char *path);
/* The same, but remembers the answer for this run and later ones. */
bool target_note_if_tracked(const struct repository *repository, const char *path);
