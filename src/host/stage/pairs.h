/* Finds the files that a stage has moved. An overlay records no renames, and a move between two
 * mounts is a copy anyway, so they are recognised by their content and their time. */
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
