/* The paths that git's settings name, and from which it takes what it runs. */
#pragma once

#include "lib/base/strv.h"

/* Zero-initialise it. */
struct git_targets {
    struct strv hooks;      /* absolute, or relative to the directory in which hooks run */
    struct strv templates;  /* absolute */
    struct strv includes;   /* absolute */
    struct strv work_trees; /* absolute, or relative to the git directory */
};

static inline void git_targets_free(struct git_targets *targets)
{
    strv_free(&targets->hooks);
    strv_free(&targets->templates);
    strv_free(&targets->includes);
    strv_free(&targets->work_trees);
}

#define autogittargets __attribute__((cleanup(git_targets_free)))
