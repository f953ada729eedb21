/* What a repository's refs will be once the stage is applied. A ref that only the stage has moved
 * follows it. Where the user has moved it too, the stage's commits get a branch of their own. */
#pragma once

#include "host/stage/git_copy.h"

#define STASH_REF "refs/stash"

struct ref_plan {
    const struct git_copies *copies;
    bool force;       /* the stage's refs replace the user's */
    json_t *result;   /* as the refs of a side */
    json_t *updates;  /* those of the result that the real side lacks, or has otherwise */
    json_t *diverted; /* from each new branch to the ref that it stands for */
};

#define autorefplan __attribute__((cleanup(ref_plan_free)))

MUST_USE struct ref_plan ref_plan_make(const struct git_copies *copies, bool force);
void ref_plan_free(struct ref_plan *plan);

/* The commit that a ref leads to, or "". */
const char *refs_resolve(const json_t *refs, const char *name);
/* Those of `refs` that `other` lacks, or has otherwise. */
MUST_USE json_t *refs_differing(json_t *refs, const json_t *other);
/* Adds a line for each object that they name, after `sign`. */
void refs_add_ids(struct buf *lines, json_t *refs, const char *sign);
