/* Puts a stage's changes in the order in which a person should read them. */
#pragma once

#include "host/stage/scan.h"
#include "lib/policy/policy.h"

enum review_rank {
    RANK_RISKY, /* it may run outside later, or the policy refuses it */
    RANK_ORDINARY,
    RANK_DEPENDENCY,  /* in node_modules or the like */
    RANK_FOLDED,      /* see review_fold() */
    RANK_BOOKKEEPING, /* git's objects, refs, logs and index */
};

struct review_item {
    const struct change *change;
    enum review_rank rank;
    const char *risk; /* such as "CI workflow", or NULL */
    char *refusal;    /* why the policy would refuse it now, or NULL */
};

/* Zero-initialise it. It points into the changes. */
struct review {
    struct review_item *items;
    size_t count;
    struct review_folder {
        char *name;                     /* relative to the workspace */
        size_t written, deleted, risky; /* of the items that are folded into it */
    } * folders;
    size_t folder_count;
};

#define autoreview __attribute__((cleanup(review_free)))

/* Takes the changes at and beneath `paths`, or all of them. */
void review_make(const struct policy *policy, const struct store *store,
                 const struct changes *changes, const struct strv *paths, struct review *review);
/* Sets apart what is in an ignored or dependency folder of which git tracks nothing, unless `paths`
 * names the folder or something in it. What is refused, in conflict or reported stays in view. */
void review_fold(const struct policy *policy, const struct changes *changes,
                 const struct strv *paths, struct review *review);
void review_free(struct review *review);
