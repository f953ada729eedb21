/* A stage on disk, in STATE/stages/NAME:
 *
 *     version     "bawn stage 1\n"; written last when the stage is made
 *     lock        locked by the run, apply or discard that holds the stage
 *     trees       records: the staged directories, the workspace first
 *     upper.N     the overlay layer of tree N, and work.N its scratch directory
 *     base.N      the refs and the index of its repository, as the stage found them (git_copy.h)
 *     running     when the run began whose paths are not yet in the baseline
 *     baseline    records: what each touched path held in the workspace (scan.h)
 *     applying    an apply is under way or was cut short; also journal and applied (journal.h)
 */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "lib/base/strv.h"

#define STORE_RUNNING "running"
#define STORE_BASELINE "baseline"
#define STORE_APPLYING "applying"

struct store {
    char *path;
    int directory;
    int lock;
    struct strv trees;
};

#define STORE_CLOSED                                                                               \
    {                                                                                              \
        .directory = -1, .lock = -1                                                                \
    }
#define autostore __attribute__((cleanup(store_close)))

enum store_access {
    STORE_READ,   /* takes no lock, so a run may be writing */
    STORE_HOLD,   /* fails while someone else holds it */
    STORE_CREATE, /* as STORE_HOLD, and makes it if need be, without trees */
    STORE_REMOVE, /* as STORE_HOLD, and reads nothing, so that it works on a damaged stage */
};

/* The directory of a workspace's stage. The caller frees it. */
MUST_USE char *store_path(const char *state, const char *workspace);
/* Adds the directory of every stage that is kept. */
MUST_USE int store_list(const char *state, struct strv *paths, struct error *err);

/* Returns 1, or 0 if there is no such stage. Close the store in either case. */
MUST_USE int store_open(const char *path, enum store_access access, struct store *store,
                        struct error *err);
/* Creates and holds a stage that nothing can continue. */
MUST_USE int store_open_ephemeral(const char *state, struct store *store, struct error *err);
/* Removes the ephemeral and discarded stages that killed processes left. */
void store_sweep(const char *state);
/* Deletes a stage that is held. A kill leaves either all of it or something for store_sweep(). */
MUST_USE int store_remove(struct store *store, struct error *err);
void store_close(struct store *store);

/* Gives a new directory a layer. With `durable`, later runs know of it too. */
MUST_USE int store_add_tree(struct store *store, const char *tree, bool durable, struct error *err);
/* Open tree N's layer and its real directory. */
MUST_USE int store_open_upper(const struct store *store, size_t tree, struct error *err);
MUST_USE int store_open_real(const struct store *store, size_t tree, struct error *err);
/* The number of the tree that an absolute path lies strictly beneath, with the rest of the path in
 * *relative, or -1. */
int store_find_tree(const struct store *store, const char *path, const char **relative);

/* Whether another process holds the stage. */
bool store_is_busy(const struct store *store);
bool store_has(const struct store *store, const char *name);
/* A missing file reads as empty. */
MUST_USE int store_read(const struct store *store, const char *name, struct buf *out,
                        struct error *err);
/* Replaces a file whole. It survives a power cut. */
MUST_USE int store_write(const struct store *store, const char *name, const char *bytes, size_t len,
                         struct error *err);
MUST_USE int store_unlink(const struct store *store, const char *name, struct error *err);
/* Fills the error for a file that cannot be parsed, and returns -1. */
int store_damaged(const struct store *store, const char *name, struct error *err);
/* Fails, saying what to do, if an apply was cut short. */
MUST_USE int store_require_settled(const struct store *store, struct error *err);
