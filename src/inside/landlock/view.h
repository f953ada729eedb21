/* The mounts of a plan, kept as a table where none can be made. A path as the command means it is a
 * view path; the file is at a real path, which is the same only where the host's own tree is shown.
 * Private directories are in the run's scratch directory. The empty directories and the
 * copies that stand for what is absent or hidden are in a second one.
 *
 * Spelling a path only finds a file. What may be done with it is decided by its real path: the file
 * is in view if its view path leads back there. Every function may be called from any thread. */
#pragma once

#include "lib/protocol/msg.h"
#include "lib/protocol/plan.h"

struct view;

/* Where a path leads, with no link followed. Zero-initialise it. */
struct view_spot {
    char *path;
    char *real;
    unsigned mount; /* tells apart what would be two mounts */
    bool writable;
    bool is_stand_in; /* it is one of those empty directories or copies */
    bool tells_reads; /* a copy, of whose reading the user hears */
    bool is_point;    /* something would be mounted at the path itself */
    bool holds_points;
    bool is_cache;
};

void view_spot_free(struct view_spot *spot);

#define autospot __attribute__((cleanup(view_spot_free)))

/* The plan must outlive the result, and those two directories must exist. */
MUST_USE struct view *view_new(const struct plan *plan, struct error *err);

/* Takes a clean absolute path of either kind. */
void view_locate(struct view *view, const char *path, struct view_spot *spot);

/* The view path of a clean absolute path of either kind. The caller frees it. */
MUST_USE char *view_path_of(struct view *view, const char *path);

/* Adds the real path of everything from which a program may be run. */
void view_list_runnable(struct view *view, struct strv *paths);

/* Adds the answer to HOST_TREES_QUESTION. */
void view_list_host_trees(struct view *view, struct buf *trees);

/* Acts on a MSG_PROVIDE_FILE or a MSG_PROVIDE_HIDE. */
MUST_USE int view_cover(struct view *view, const struct msg *msg, struct error *err);
/* Takes the steps of a plan, such as that of a MSG_MOUNT. */
void view_add(struct view *view, const struct plan *plan);
