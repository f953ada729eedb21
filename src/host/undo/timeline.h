/* The records that an undo goes by, in the order of their times.
 *
 * Runs that overlap build on each other's changes, so one of them can be taken back only in part.
 * The timeline of a run therefore also has each run that has been undone since it began, and all
 * their undos. Whichever is undone last finishes the others. */
#pragma once

#include "host/undo/store.h"

struct timeline_source {
    const struct kept_run *run;
    /* After this time only its UNDO_KEPT records count. It is 0 for a run that has not been undone,
     * the time of the undo for one that has, and UINT64_MAX for the rest. */
    uint64_t until;
    bool is_own; /* the run that was asked for, or an undo of that */
    struct buf journal;
    struct cursor rest;
    /* Its next record. `path` is NULL after the last. */
    struct undo_record record;
    const char *path;
    uint64_t offset;
};

struct timeline {
    struct timeline_source *sources;
    size_t count;
    uint64_t since; /* when the first of the runs began */
    struct timeline_source *current;
    uint64_t unfinished; /* the bits of the sources that have records left */
    /* Of the files with several names. By inode: a bound for each name that is unsettled, and under
     * "" the last settling. */
    json_t *shared;
    json_t *unsettled; /* by run and path: those that changed there since it was last settled */
};

/* `runs` are all of the workspace's, or NULL for this run's alone. Free it after a failure too. */
MUST_USE int timeline_open(const struct kept_run *run, const struct kept_runs *runs,
                           struct timeline *timeline, struct error *err);

/* The source whose record is next, or NULL. */
const struct timeline_source *timeline_next(struct timeline *timeline);

/* A write under one name of a file changes its other names, which get no record of it. This tells
 * up to when the records so far were changing such a file, in ns, or else 0. */
uint64_t timeline_file_settled(const struct timeline *timeline, uint64_t inode);

/* Sources share a bit if there are more than 64. */
uint64_t timeline_bit(const struct timeline *timeline, const struct timeline_source *source);

void timeline_free(struct timeline *timeline);
