/* What is kept for `bawn undo`. A run that changes something has a directory,
 * STATE/runs/undo/WORKSPACE/RUN:
 *
 *     about      JSON: version, workspace, command, started (ns). An undo also has `undoes`, with
 *                the `run` and, unless paths were chosen, `until`: when its journal was read (ns)
 *     journal    records as in stage/record.h; locked while the run goes on
 *     NUMBER     the content that the UNDO_KEPT record at this offset (hex) tells of
 *     ended      the bytes that are kept, once the run has ended
 *
 * UNDO_BEFORE is written before a path changes, and UNDO_AFTER once that has been left alone for a
 * moment. UNDO_KEPT, whose path is /, is written before a file's content goes. A file that was only
 * moved has no content here: it is found again by its inode. UNDO_SHARED is written before a file
 * with several names changes. An undo writes UNDO_LEFT for a path that had changed since. */
#pragma once

#include "host/stage/record.h"
#include "lib/base/error.h"

#include <jansson.h>

enum {
    UNDO_VERSION = 1,
    UNDO_BEFORE = 1,
    UNDO_AFTER,
    UNDO_KEPT,
    UNDO_SHARED,
    UNDO_LEFT,
};

struct undo_record {
    uint64_t type;
    uint64_t time; /* ns */
    struct identity file;
};

/* A recorder that was killed may have missed a change that was under way. */
#define UNRECORDED_NS UINT64_C(2000000000)
#define UNDO_JOURNAL "journal"
#define UNDO_ENDED "ended"
#define UNDO_MOST_FILE_BYTES (UINT64_C(1) << 30)
#define UNDO_MOST_BYTES (UINT64_C(5) << 30)
#define UNDO_MOST_SECONDS ((time_t)14 * 24 * 60 * 60)

struct kept_run {
    char *path;
    const char *id; /* points into `path` */
    json_t *about;
    const char *undoes; /* NULL, or the id of the run that it took back; points into `about` */
    uint64_t started;
    uint64_t last_written; /* the journal's time */
    uint64_t bytes;
    bool has_ended;
};

/* Zero-initialise it. Newest first. */
struct kept_runs {
    struct kept_run *items;
    size_t count;
};

void kept_runs_free(struct kept_runs *runs);

#define autokept __attribute__((cleanup(kept_runs_free)))

/* The directory of a workspace's runs. The caller frees it. */
MUST_USE char *undo_store_path(const char *workspace);

/* Those of one workspace, or of all for NULL. */
void undo_store_list(const char *workspace, struct kept_runs *runs);

/* Latest first. The caller frees the array. */
MUST_USE const struct kept_run **kept_runs_by_last_change(const struct kept_runs *runs);

/* NULL if there is none of this id, or `id` is NULL. */
const struct kept_run *kept_runs_find(const struct kept_runs *runs, const char *id);

bool kept_run_is_live(const struct kept_run *run);

/* For each run of a list of all: whether it is past the bounds of age and size. The caller frees
 * it. */
MUST_USE bool *undo_store_choose_old(const struct kept_runs *runs);

/* Removes those. Unless it is `due`, it looks only once an hour. */
void undo_store_prune(bool due);

/* Whether two identities are one version of a file, though perhaps not one inode. */
bool same_version(const struct identity *left, const struct identity *right);

struct content_name {
    char text[24];
};
struct content_name content_name(uint64_t offset);

/* A file's content in the store. */
struct kept_copy {
    const char *directory; /* NULL if there is none */
    struct content_name name;
};

/* Its directory, as O_PATH. */
MUST_USE int kept_copy_holder(const struct kept_copy *copy);

/* By which a file is known again under another name. */
struct file_key {
    char text[48];
};
struct file_key file_key(const struct identity *file);

/* The directory that holds an absolute path, as O_PATH and with no link followed. */
MUST_USE int open_holder(const char *path);

/* A path whose directory is missing, or is a link, has no file. */
MUST_USE int identify_path(const char *path, struct identity *identity);

/* Copies a regular file or a link, by way of a temporary name. Returns -1 with errno set. */
MUST_USE int copy_to_name(int from_directory, const char *from, int to_directory, const char *to);
