/* Finds the directories that a stage has moved, from the files that moved with them. */
#pragma once

#include "host/stage/pairs.h"

/* Lists a pair for each outermost directory of which a good part is found at one new place. */
void renames_find(const struct changes *changes, const struct pairs *files, struct pairs *found);

/* Restates the changes for the directories that one rename can move: the source no longer has real
 * files, and the target has the source's, so what is left beneath both is what the command did
 * besides the move. The two tops get `renamed`, and the target a `real_path`. Other directories of
 * `found` stay as they are. This outdates all indexes. */
void renames_restate(struct changes *changes, const struct pairs *found);
