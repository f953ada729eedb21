/* Compares a stage's layers with the real directories. The cost follows the size of the stage. */
#pragma once

#include "host/stage/baseline.h"

#define OPAQUE_ATTRIBUTE "user.overlay.opaque"
#define ORIGIN_ATTRIBUTE "user.overlay.origin"

enum change_kind {
    CHANGE_NONE, /* in the layer, but with nothing to apply */
    CHANGE_ADD,
    CHANGE_DELETE,
    CHANGE_MODIFY, /* content, mode or type */
};

struct change {
    char *path;           /* absolute */
    const char *relative; /* to its tree; points into `path` */
    size_t tree;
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
};

struct tree_ends {
    int upper;
    int real;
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

/* Changes nothing, and is safe while a run writes. */
MUST_USE int scan_changes(const struct store *store, struct changes *changes, struct error *err);
/* Enters the paths that are new to the layer in the baseline of a stage that is held. Returns
 * whether the layers hold anything. */
MUST_USE int scan_record(const struct store *store, struct error *err);
/* Stores the `original` of every change as the baseline. */
MUST_USE int changes_save_baseline(const struct store *store, const struct changes *changes,
                                   struct error *err);
/* Whether the change is at or beneath one of the absolute paths; true for an empty list. */
bool change_is_within(const struct change *change, const struct strv *paths);
/* Fails, naming the first of the paths that has no change at or beneath it. */
MUST_USE int changes_require_paths(const struct changes *changes, const struct strv *paths,
                                   struct error *err);
/* Where the real file is in its tree. */
const char *change_real_relative(const struct change *change);
/* False for no change, and for a directory that comes or goes with the files in it. */
bool change_is_shown(const struct changes *changes, const struct change *change);
void changes_free(struct changes *changes);
