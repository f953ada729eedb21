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

#include "stage/files.h"
#include "stage/store.h"

#define JOURNAL_OPEN "journal"
#define JOURNAL_FINAL "applied"
#define HOLDING_PREFIX ".bawn-apply-"

enum step_kind {
    STEP_SWAP, /* `before` gives way to `after`; either may be no file */
    STEP_MODE, /* a directory's mode goes from before.mode to after.mode */
    STEP_NONE, /* dropped while it was prepared */
};

struct step {
    enum step_kind kind;
    char *path;
    const char *relative; /* points into `path` */
    size_t tree;
    struct identity before;
    struct identity after;
};

/* Zero-initialise it. */
struct journal {
    struct step *steps;
    size_t count;
};

#define autojournal __attribute__((cleanup(journal_free)))

/* Copies the path, which must lie beneath one of the store's trees; else it returns false. */
bool journal_add(struct journal *journal, const struct store *store, const char *path,
                 struct step step);
MUST_USE int journal_save(const struct journal *journal, const struct store *store,
                          struct error *err);
MUST_USE int journal_load(struct journal *journal, const struct store *store, struct error *err);
void journal_free(struct journal *journal);
