/* Copies of a repository's refs and index, for the host's git to read. Each is a git directory of
 * bawn's making, with no setting, hook or link of the repository's. */
#pragma once

#include "host/stage/repository.h"
#include "lib/policy/policy.h"

/* For a stage that is held, before and after a run. Keeps in base.N what the refs and the index of
 * tree N were when the stage first touched them, and its objects. */
void git_copy_keep_base(const struct store *store);

enum git_side {
    SIDE_BASE, /* for a repository that has diverged, if it was kept; else as SIDE_REAL */
    SIDE_STAGED,
    SIDE_REAL,
    SIDE_END,
};

struct git_copies {
    const struct policy *policy;
    const struct repository *repository;
    struct error *err; /* what git said when it last failed */
    char *directory;
    bool has_base;
    int objects[3];         /* the real, the staged and the kept ones, or -1 */
    struct strv work_trees; /* what starts the names of each one's own files, such as "" */
    /* Objects of names and object IDs, with each HEAD. A symbolic ref has the value "ref: NAME". */
    json_t *refs[SIDE_END];
};

#define autogitcopies __attribute__((cleanup(git_copies_close)))

/* Initialise the first three members. Close the copies also after a failure. */
MUST_USE int git_copies_open(struct git_copies *copies, const struct store *store);
/* Runs git on one side, with the objects of both. Returns whether it succeeded. */
bool git_copies_run(const struct git_copies *copies, enum git_side side, const char *work_tree,
                    const char *const *arguments, const struct buf *input, struct buf *output);
void git_copies_close(struct git_copies *copies);

/* False for NULL. */
bool is_object_id(const char *text);
