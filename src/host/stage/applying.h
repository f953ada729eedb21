/* Private to the files behind apply.h: one apply or rollback. What returns -1 has filled `err`. */
#pragma once

#include "host/stage/admit.h"
#include "host/stage/apply.h"
#include "host/stage/scan.h"
#include "host/undo/recorder.h"

struct apply {
    struct store *store;
    const struct apply_request *request;
    struct apply_result *result;
    struct error *err;
    struct changes changes; /* empty when an apply is resumed */
    struct journal journal;
    char *holding_name;
    struct holding {
        int real;      /* the staged directory, or -1 if it is gone */
        int directory; /* or -1 if it has none */
    } * holdings;      /* by tree */
    size_t holding_count;
    struct admitter admitter;
    struct recorder *recorder; /* NULL, or for `bawn undo` */
};

void progress_show(const struct apply_request *request, const char *activity, size_t done,
                   size_t total);
/* Whether an errno is about the disk rather than about one path. */
bool error_stops_apply(int code);
/* Reports a path that stays in the stage, and what else stays because of it. */
void apply_refuse(const struct apply *apply, const char *path, const char *reason,
                  struct step_ties ties, bool by_policy);

/* Turns changes into steps, with no I/O: those at and beneath the request's paths, the directories
 * that they need, and the rest of each move that they are part of. A step's `after` is the file in
 * the layer. */
void plan_apply(struct apply *apply);

/* "N.new" or "N.old". */
struct held_name {
    char text[32];
};
struct held_name held_name(const struct apply *apply, const struct apply_step *step,
                           const char *suffix);
/* Notes in the store that an apply has begun, makes a holding directory in each tree that has
 * steps, and copies the new files there. Each step's `after` becomes its copy. */
MUST_USE int holding_create(struct apply *apply);
/* Opens those of an apply that was cut short. */
MUST_USE int holding_open(struct apply *apply);
/* Makes what has happened in the staged directories survive a power cut. */
MUST_USE int holding_sync(const struct apply *apply);
MUST_USE int holding_remove(const struct apply *apply);
void holding_close(struct apply *apply);

/* A step that is refused is no failure, but nothing of its group is left done. */
MUST_USE int steps_do(struct apply *apply);
/* Fails if the user's own file cannot go back. A file that the user has changed since its step is
 * not taken away; it is added to `kept`, unless that is NULL. */
MUST_USE int steps_undo(struct apply *apply, struct refusals *kept);

/* Has git bring the stage's refs and index into each repository that the user has used meanwhile.
 * Call it once the objects have been applied. It can be repeated after a kill. What has arrived
 * leaves the stage; a failure is a refusal. */
void git_merge_all(const struct apply *apply);

/* Once the journal is final: removes from the layers what no longer differs from the workspace, so
 * that later staged runs see the real files there again. Returns whether they still hold anything.
 */
MUST_USE int prune_applied(const struct apply *apply);
