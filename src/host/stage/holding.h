/* The holding directories of an apply (journal.h). They are in the staged directories themselves,
 * because a rename cannot cross filesystems. */
#pragma once

#include "host/stage/journal.h"
#include "host/stage/progress.h"

struct holding_ends {
    int real;    /* the staged directory, or -1 if it is gone */
    int holding; /* or -1 if it has none */
};

struct holding {
    char *name;
    struct holding_ends *trees;
    size_t tree_count;
};

#define autoholding __attribute__((cleanup(holding_close)))

/* "N.new" or "N.old". */
struct held_name {
    char text[32];
};
struct held_name held_new(size_t step);
struct held_name held_old(size_t step);

/* Notes in the store that an apply has begun, and makes a directory in each tree that has steps. */
MUST_USE int holding_create(struct holding *holding, const struct store *store,
                            const struct journal *journal, struct error *err);
/* Opens those of an apply that was cut short. */
MUST_USE int holding_open(struct holding *holding, const struct store *store, struct error *err);
/* Copies the step's file from the layer and sets step->after to the copy. Returns -1 with errno. */
MUST_USE int holding_fill(const struct holding *holding, const struct store *store, int upper,
                          size_t number, struct apply_step *step);
/* Makes what has happened in the staged directories survive a power cut. */
MUST_USE int holding_sync(const struct holding *holding, struct error *err);
MUST_USE int holding_remove(const struct holding *holding, const struct store *store,
                            const struct progress *progress, struct error *err);
void holding_close(struct holding *holding);
