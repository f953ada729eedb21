/* Ties together the changes that make up a move or a linked work tree, so that it is applied whole
 * or not at all. */
#pragma once

#include "host/stage/scan.h"

/* Restates the changes for renamed directories (pairs.h), and gives each its ties. Group numbers
 * are below changes->count + GROUP_FIRST. */
void moves_mark(struct changes *changes);

/* Adds the deleted sources of what was moved to the paths. Without that, discarding a target would
 * leave a stage that deletes the only copy. It restates the changes as moves_mark() does. */
void moves_add_sources(struct changes *changes, struct strv *paths);
