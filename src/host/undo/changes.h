/* What a run changed, and how much of that can be taken back now. */
#pragma once

#include "host/undo/store.h"
#include "lib/base/strv.h"

enum undo_state {
    UNDO_NEEDLESS, /* it is as it was before the run, or was not asked for */
    UNDO_DUE,
    UNDO_CHANGED_SINCE,
    UNDO_LOST, /* the file was only moved, and has been changed at its new place since */
};

struct undo_change {
    char *path;
    struct identity before;
    struct identity after;
    struct identity now;
    struct kept_copy copy; /* of `before` */
    uint64_t began;        /* the time of `before` */
    /* The run that changed it last. NULL if that has gone on beyond the timeline. */
    const struct kept_run *last;
    uint64_t unsettled; /* the timeline's bits of the runs that are still changing it */
    /* Up to this time, the runs changed the file of `after` under another name. Else 0. */
    uint64_t file_settled;
    bool has_after;
    bool was_interrupted; /* `before` is what someone else left between two of the changes */
    bool is_own;          /* not only of the other runs in the timeline */
    bool wanted;          /* among the paths that were asked for */
    enum undo_state state;
    const struct undo_change *moved_to; /* NULL, or where its content is, for lack of a copy */
};

/* Zero-initialise it. A directory comes before what it holds. */
struct undo_changes {
    const struct kept_run *run;
    uint64_t since;  /* when the first run in the timeline began */
    uint64_t latest; /* of its changes, but for those that refresh an index */
    uint64_t until;  /* when the records were read */
    struct undo_change *items;
    size_t count;
};

void undo_changes_free(struct undo_changes *changes);

#define autoundo __attribute__((cleanup(undo_changes_free)))
#define for_each_undo(item, changes)                                                               \
    for (struct undo_change *item = (changes)->items;                                              \
         item && item < (changes)->items + (changes)->count; item++)

/* `runs` is as for timeline_open(), newest first. With `from_start`, no path counts as interrupted.
 */
MUST_USE int undo_changes_load(const struct kept_run *run, const struct kept_runs *runs,
                               bool from_start, struct undo_changes *changes, struct error *err);

/* Whether the run left the path other than it found it. */
bool undo_change_matters(const struct undo_change *change);

struct undo_change *undo_changes_find(const struct undo_changes *changes, const char *path);

/* Compares each path at or beneath `paths`, or each of all, with what is there now. */
void undo_changes_judge(struct undo_changes *changes, const struct strv *paths);
