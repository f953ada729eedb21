/* Which of the host's directories the sandbox can reach. The mounts are made from these lists and
 * the checker reads them, so the two cannot disagree about what is private. */
#pragma once

#include "lib/policy/policy.h"

/* Both lists are in the order of strv_sort_unique(). */
struct reach {
    /* Mounted writable: each granted directory and, for a grant that is a glob, a file or not there
     * yet, its nearest existing directory. */
    struct strv writable;
    /* Beneath a private directory, yet shown read-only: the workspace, home, the starting
     * directory, and what read and socket rules name. */
    struct strv shown;
    const struct layout *layout;
};

/* /tmp and /dev/shm; ends in NULL. */
extern const char *const private_directories[];

void reach_find(const struct policy *policy, struct reach *reach);
/* Adds what one write grant makes writable. */
void reach_of_grant(const struct rule *rule, struct strv *writable);
/* Whether a real path is in the sandbox's own /tmp, /dev/shm or runtime directory, of which the
 * host sees nothing. */
bool reach_is_private(const struct reach *reach, const char *path);
bool reach_is_writable(const struct reach *reach, const char *path);
void reach_free(struct reach *reach);
