/* Asks the checker about a staged change, as the guard would about the call that makes it. */
#pragma once

#include "host/git/versions.h"
#include "host/stage/files.h"
#include "lib/checks/checker.h"

/* A protected name may also get a version from the user's own history. */
struct admitter {
    struct checker *checker;
    struct git_versions versions;
};

struct proposal {
    const char *path;
    int parent;      /* the real directory that holds it, or -1 */
    uint64_t before; /* modes; 0 is no file. Two directories mean a change of mode */
    uint64_t after;
    int source; /* the new file is at `source_path` beneath this directory */
    const char *source_path;
    const char *moved_from; /* NULL, or the real file that holds the same and goes away */
};

struct admission {
    enum outcome outcome;
    char *reason; /* for a refusal, with the way to allow it; else NULL. The caller frees it */
};

/* The verdict holds for the workspace as it is now. */
struct admission admit_change(struct admitter *admitter, const struct proposal *proposal);
/* For a real directory that is about to be renamed. If it may be, the checker prepares for that. */
struct admission admit_rename(struct admitter *admitter, struct file_place from,
                              struct file_place to);
