/* What a repository's refs will be once the stage is applied. A ref that only the stage has moved
 * follows it. Where the user has moved it too, the stage's commits get a branch of their own. */
#pragma once

#include "host/stage/git_copy.h"

#define STASH_REF "refs/stash"

/* Each is an object as git_copies_refs() gives it. Zero-initialise it. */
struct ref_plan {
    json_t *sides[SIDE_END];
    json_t *result;
    json_t *diverted; /* from each new branch to the ref that it stands for */
};

#define autorefplan __attribute__((cleanup(ref_plan_free)))

/* With `force` the stage's refs replace the user's. */
MUST_USE int ref_plan_make(const struct git_copies *copies, bool force, struct ref_plan *plan,
                           struct error *err);
/* The commit that a ref leads to, or "". */
const char *refs_resolve(const json_t *refs, const char *name);
void ref_plan_free(struct ref_plan *plan);
