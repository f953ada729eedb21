/* Ties together the changes that make up a move, so that it is applied whole or not at all. */
#pragma once

#include "host/stage/journal.h"
#include "host/stage/scan.h"

/* For one change. */
struct move_mark {
    struct step_ties ties;
    const struct change *source; /* NULL, or the change whose real file has moved here */
    bool intact;                 /* as in struct pair */
};

/* Restates the changes for renamed directories (renames.h), and returns a mark for each change.
 * Group numbers are below changes->count + GROUP_FIRST. The caller frees the array. */
MUST_USE struct move_mark *moves_mark(struct changes *changes);

/* Adds the deleted sources of what was moved to the paths. Without that, discarding a target would
 * leave a stage that deletes the only copy. It restates the changes as moves_mark() does. */
void moves_add_sources(struct changes *changes, struct strv *paths);
