/* Follows many paths that share their directories, at one system call for each new component and
 * none beneath a directory that is absent. */
#pragma once

#include "lib/base/strv.h"

#include <sys/stat.h>

enum {
    RESOLVER_SLOTS = 512,
    RESOLVER_MOST_LINKS = 40,
};

/* Zero-initialise it. */
struct resolver {
    struct known_file {
        char *path;
        mode_t mode; /* 0 if it is absent or out of reach */
        bool absent;
        char *link_text;
    } slots[RESOLVER_SLOTS];
};

/* Where a path leads. */
struct location {
    char *real; /* as far as it exists, and the rest cleaned */
    mode_t mode;
    bool absent;
    /* Those on the way, by their real paths. For each name, RESOLVER_MOST_LINKS are followed. */
    struct strv links;
};

/* What lstat() and readlink() say of a path. The result lasts until the resolver's next call. */
const struct known_file *resolver_look(struct resolver *resolver, const char *path);
MUST_USE struct location resolver_locate(struct resolver *resolver, const char *path);
/* The real path alone. What names this process, in /proc or /dev/fd, is left as it is. `absent` may
 * be NULL. The caller frees the result. */
MUST_USE char *resolve_path(struct resolver *resolver, const char *path, bool *absent);
/* Records that a path exists and is real already. It then counts as a directory. */
void resolver_learn(struct resolver *resolver, const char *real);
void resolver_free(struct resolver *resolver);
void location_free(struct location *location);

#define autoresolver __attribute__((cleanup(resolver_free)))
#define autolocation __attribute__((cleanup(location_free)))
