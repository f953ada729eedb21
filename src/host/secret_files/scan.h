/* Finds the files of a workspace whose names suggest secrets, and its repositories. What each
 * directory holds is kept under its change time, so a directory that is as it was costs one stat.
 */
#pragma once

#include "lib/policy/policy.h"

enum {
    MOST_SCANNED_DIRECTORIES = 200000,
};

struct secret_scan {
    const struct policy *policy;
    /* Real. NULL stands for wherever secret files are sought, and there the listings are kept. */
    const char *root;
    /* These get absolute paths, and may be one list. Any of the files may be a link. */
    struct strv *files;
    struct strv *configs; /* of the git directories */
    /* Called before each directory is looked at, so that a watch on it misses nothing. */
    void (*enter)(void *owner, const char *directory);
    void *owner;
};

/* False if there were too many directories. */
bool secret_scan_run(const struct secret_scan *scan);
/* Whether the scan goes into a directory that it finds at this path. */
bool secret_scan_enters(const struct policy *policy, const char *path);
/* Whether the file is read as a repository's config. So is a backup of one, unless its name is that
 * of another kind of secret file. */
bool secret_scan_is_config(const struct policy *policy, const char *path);
