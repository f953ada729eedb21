/* What each touched path held in the real workspace when the stage first touched it. Nothing is
 * scanned at start: a run notes only its starting time, and afterwards the paths that it added to
 * the layer are looked up. One whose change time is later than the start is marked as changed. */
#pragma once

#include "host/stage/files.h"
#include "host/stage/store.h"

struct original {
    struct identity identity;
    uint64_t digest; /* 0 if none was taken */
    bool changed;    /* the user changed it during the run, so its earlier state is unknown */
    bool closed;     /* a path beneath it that has no entry did not exist */
};

struct baseline_entry {
    const char *path;
    struct original file;
};

struct baseline {
    struct buf bytes;
    struct baseline_entry *entries; /* by path */
    size_t count;
    /* The start of the run that has not been entered yet, in ns. Without one it is 0, and so any
     * file without an entry counts as changed. */
    uint64_t since;
};

#define autobaseline __attribute__((cleanup(baseline_free)))

/* Notes that a run starts now, unless an earlier one is still to be entered. */
MUST_USE int baseline_begin_run(const struct store *store, struct error *err);
MUST_USE int baseline_load(const struct store *store, struct baseline *baseline, struct error *err);
const struct original *baseline_find(const struct baseline *baseline, const char *path);
void baseline_free(struct baseline *baseline);

void baseline_add(struct buf *records, const char *path, const struct original *file);
/* Replaces the stored entries, and ends the run that baseline_begin_run() noted. */
MUST_USE int baseline_save(const struct store *store, const struct buf *records, struct error *err);
