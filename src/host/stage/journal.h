/* The journal of an apply. Each staged directory gets a holding directory, where step N's new file
 * waits as N.new and the file that it displaces is kept as N.old. A step is one or two renames, so
 * those two names say how far it got, and the journal itself is written only once.
 *
 *     In the stage        State
 *     applying            the holding directories are being filled or removed
 *     applying, journal   the steps can be done or undone
 *     applying, applied   the steps are final, and tidying is left
 */
#pragma once

#include "host/stage/files.h"
#include "host/stage/store.h"

#define JOURNAL_OPEN "journal"
#define JOURNAL_FINAL "applied"
#define JOURNAL_FOLLOWED "followed" /* beside the final one: see follow_renames() in prune.c */
#define HOLDING_PREFIX ".bawn-apply-"

enum apply_step_kind {
    STEP_SWAP,   /* `before` gives way to `after`; either may be no file */
    STEP_MODE,   /* a directory's mode goes from before.mode to after.mode */
    STEP_NONE,   /* dropped while it was prepared */
    STEP_RENAME, /* the directory `before` goes from `from` to a free name */
    STEP_KIND_END,
};

/* How a step depends on others. A group is done whole or not at all; 0 is no group. */
struct step_ties {
    size_t group;
    size_t needs; /* it is left out if this group is */
    /* The file was moved and then changed, so its source cannot be told. If it is left out, so is
     * every deletion that could be that source. */
    bool untraced;
};

enum {
    GROUP_UNTRACED = 1, /* what those deletions need */
    GROUP_FIRST,
};

struct apply_step {
    enum apply_step_kind kind;
    char *path;
    const char *relative; /* points into `path` */
    size_t tree;
    struct identity before;
    struct identity after;
    struct step_ties ties;
    /* NULL, or an absolute path. For STEP_SWAP it is a real file whose attributes carry over, and
     * which with `intact` is linked in place of a copy; neither is kept in the journal. */
    const char *from;
    bool intact;
};

/* Zero-initialise it. */
struct journal {
    struct apply_step *steps;
    size_t count;
};

/* Copies `from` and the path, which must lie beneath one of the store's trees; else it returns
 * false. */
bool journal_add(struct journal *journal, const struct store *store, const char *path,
                 struct apply_step step);
MUST_USE int journal_save(const struct journal *journal, const struct store *store,
                          struct error *err);
/* Reads the open or the final journal. */
MUST_USE int journal_load(struct journal *journal, const struct store *store, struct error *err);
void journal_free(struct journal *journal);
