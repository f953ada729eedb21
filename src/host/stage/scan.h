/* Compares a stage's layers with the real directories. The cost follows the size of the stage.
 *
 * The baseline has what each touched path held in the real workspace when the stage first touched
 * it. Nothing is scanned at start: a run notes only its starting time, and afterwards the paths
 * that it added to the layer are looked up. One whose change time is later than the start is marked
 * as changed. */
#pragma once

#include "host/stage/journal.h"

#define OPAQUE_ATTRIBUTE "user.overlay.opaque"
#define ORIGIN_ATTRIBUTE "user.overlay.origin"

/* A record of the baseline. */
struct original {
    struct identity identity;
    uint64_t digest;  /* 0 if none was taken */
    uint64_t changed; /* 1 if the user changed it during the run: its earlier state is unknown */
    uint64_t closed;  /* 1 if a path beneath it that has no record did not exist */
};

/* One staged directory. */
struct tree_ends {
    const char *path;
    size_t number;
    int upper;
    int real;
};

enum change_kind {
    CHANGE_NONE, /* in the layer, but with nothing to apply */
    CHANGE_ADD,
    CHANGE_DELETE,
    CHANGE_MODIFY, /* content, mode or type */
};

struct change {
    char *path;           /* absolute */
    const char *relative; /* to its tree; points into `path` */
    const struct tree_ends *tree;
    size_t end; /* the index of the first change after those beneath this one */
    enum change_kind kind;
    struct identity real;
    struct identity staged; /* a socket, FIFO or device counts as no file */
    struct original original;
    bool in_layer;    /* false where it is gone because a directory above it is */
    bool hides_below; /* nothing of the real directory shows through */
    bool conflict;    /* the user has changed the real file too */
    int error;        /* errno, if one side cannot be read; then it cannot be applied */
    size_t git_len;   /* of the start of `path` that is the nearest git directory above it, or 0 */
    bool in_repository; /* that git directory is in the workspace, and the stage keeps it */
    bool by_git;        /* see repositories_mark() */
    /* These two are set by renames_restate(). */
    bool renamed;
    char *real_path; /* NULL, or where `real` is until a directory has been renamed */
    /* These three are set by moves_mark(). */
    struct step_ties ties;
    const struct change *source; /* NULL, or the change whose real file has moved here */
    bool intact;                 /* that file can take this one's place as it is */
};

/* Zero-initialise it. A directory comes before what it holds, and names are in byte order. */
struct changes {
    struct change *items;
    size_t count;
    struct tree_ends *trees;
    size_t tree_count;
};

#define autochanges __attribute__((cleanup(changes_free)))
#define for_each_change(item, changes)                                                             \
    for (struct change *item = (changes)->items;                                                   \
         item && item < (changes)->items + (changes)->count; item++)

/* Notes that a run starts now, unless an earlier one is still to be entered in the baseline. */
MUST_USE int scan_begin_run(const struct store *store, struct error *err);
/* Changes nothing, and is safe while a run writes. */
MUST_USE int scan_changes(const struct store *store, struct changes *changes, struct error *err);
/* Enters the paths that are new to the layer in the baseline of a stage that is held. Returns
 * whether the layers hold anything. */
MUST_USE int scan_record(const struct store *store, struct error *err);
/* Stores the `original` of every change as the baseline, which ends the noted run. */
MUST_USE int changes_save_baseline(const struct store *store, const struct changes *changes,
                                   struct error *err);
/* Fails, naming the first of the paths that has no change at or beneath it. */
MUST_USE int changes_require_paths(const struct changes *changes, const struct strv *paths,
                                   struct error *err);
/* Where the real file is, and the same within its tree. */
const char *change_real_path(const struct change *change);
const char *change_real_relative(const struct change *change);
/* False for no change, and for a directory that comes or goes with the files in it. */
bool change_is_shown(const struct changes *changes, const struct change *change);
void changes_free(struct changes *changes);
