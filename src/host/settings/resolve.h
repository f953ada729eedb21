/* Resolves many paths that share their directories, at one system call for each new component and
 * none beneath a directory that is absent. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>

enum {
    RESOLVER_SLOTS = 256,
};

/* Zero-initialise it. */
struct resolver {
    struct resolved {
        char *path;
        char *real;
        bool absent;
    } slots[RESOLVER_SLOTS];
};

/* real_path() of a clean absolute path. What names this process, in /proc or /dev/fd, is left as
 * it is. `absent` may be NULL. The caller frees the result. */
MUST_USE char *resolve_path(struct resolver *resolver, const char *path, bool *absent);
/* Records that an existing path is real already. */
void resolver_learn(struct resolver *resolver, const char *real);
void resolver_free(struct resolver *resolver);
