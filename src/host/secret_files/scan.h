/* Finds the files of a workspace whose names suggest secrets, and its repositories. What each
 * directory holds is kept under its change time, so a directory that is as it was costs one stat.
 */
#pragma once

#include "lib/base/strv.h"

enum {
    MOST_SCANNED_DIRECTORIES = 200000,
};

/* Set `root`, and the next three as needed; zero the rest. */
struct secret_scan {
    const char *root;  /* real */
    const char *index; /* the file that keeps the listings, or NULL */
    /* Called before each directory is looked at, so that a watch on it misses nothing. */
    void (*enter)(void *owner, const char *directory);
    void *owner;

    struct strv files;   /* absolute; any of them may be a link */
    struct strv configs; /* of the git directories */
    bool incomplete;
};

void secret_scan_run(struct secret_scan *scan);
void secret_scan_free(struct secret_scan *scan);
/* Whether the scan goes into a directory that it finds at this path. */
bool secret_scan_enters(const char *path);

#define autoscan __attribute__((cleanup(secret_scan_free)))
