/* The mounts that give a sandbox its coarse shape, worked out before any is made. Everything that
 * no step names is absent or, under an open root, the host's and read-only. */
#pragma once

#include "policy/policy.h"

enum step_kind {
    STEP_READ_ONLY, /* the host's own file or tree */
    STEP_WRITABLE,
    STEP_HIDDEN,
    STEP_PRIVATE, /* an empty directory that ends with the sandbox */
    STEP_LINK,    /* a link of the host's that a hidden or private directory would swallow */
    STEP_OWN,     /* writable, from bawn's state: the workspace's home, or a part of it */
    STEP_ABSENT,  /* only for a closed root, which is no step */
};

struct step {
    enum step_kind kind;
    char *path; /* real */
    bool is_directory;
    bool closed; /* a hidden directory gives EACCES, unless a step lies beneath it */
    char *link_target;
    const struct area *area; /* NULL, or the policy's area whose `source` is mounted here */
};

struct plan {
    bool root_closed;
    bool root_writable;
    /* Each directory comes before what is beneath it. */
    struct step *steps;
    size_t count;
    /* Hidden paths that do not exist yet, to be covered if they appear. */
    struct strv absent;
};

/* Without the guard (`guarded` false), only what exists is granted, and the protected names that
 * exist become read-only steps. */
MUST_USE int plan_make(const struct policy *policy, bool guarded, struct plan *plan,
                       struct error *err);
/* What is where no step is. */
enum step_kind plan_root(const struct plan *plan);
void plan_free(struct plan *plan);
