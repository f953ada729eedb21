/* Finds the files and directories that a stage has moved. An overlay records no renames, and a move
 * between two mounts is a copy anyway, so files are recognised by their content and their time. */
#pragma once

#include "host/stage/scan.h"

/* The real file of one change, which goes away, is the staged file of another. */
struct pair {
    size_t source; /* indexes of changes */
    size_t target;
    bool same_time; /* as after `mv` or `cp -a`, and not after `cp` */
    bool intact;    /* the real file can take the target's place as it is */
};

/* Zero-initialise it, and free `items`. */
struct pairs {
    struct pair *items;
    size_t count;
};

/* Replaces the list. A change is the source of at most one pair, and the target of at most one. */
void pairs_find(const struct changes *changes, struct pairs *pairs);
/* Whether the real file of `source` and the staged file of `target` hold the same. */
bool pair_holds_the_same(const struct change *source, const struct change *target);

/* Lists a pair for each outermost directory of which a good part is found at one new place. */
void renames_find(const struct changes *changes, const struct pairs *files, struct pairs *found);

/* Restates the changes for the directories that one rename can move: the source no longer has real
 * files, and the target has the source's, so what is left beneath both is what the command did
 * besides the move. The two tops get `renamed`, and the target a `real_path`. Other directories of
 * `found` stay as they are. This outdates all indexes. */
void renames_restate(struct changes *changes, const struct pairs *found);
