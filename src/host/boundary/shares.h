/* The policy's view as a list of mounts, for a container engine, which cannot see into a mount
 * namespace of bawn's. It is the native plan, cut down to what a container is given. */
#pragma once

#include "host/boundary/provisions.h"
#include "host/plan/plan.h"

#include <sys/stat.h>

enum share_kind {
    SHARE_READ_ONLY,
    SHARE_WRITABLE,
    SHARE_PRIVATE, /* a tmpfs */
    SHARE_STAGED,  /* an overlay, whose mount options are `source` */
    SHARE_EMPTY,   /* read-only: a directory of the scratch, in place of a hidden one */
};

struct share {
    enum share_kind kind;
    char *path; /* inside */
    char *source;
    const char *staged; /* SHARE_STAGED: the host's directory beneath the layer */
    bool is_directory;
    bool is_callers; /* the host's own files, outside the system's directories or writable */
};

#define SCRATCH_TEMPLATE "/tmp/bawn-XXXXXX"

/* It lasts as long as the supervisor's process. */
struct shares {
    char scratch[sizeof SCRATCH_TEMPLATE]; /* the directory with the files that they name */
    struct share *list;                    /* each directory before what is beneath it */
    size_t count;
    /* The hidden paths that the container would see if the host created or replaced them. */
    struct hidden_path {
        char *path;
        uint64_t identity; /* 0 while it is absent */
    } * hidden;
    size_t hidden_count;
};

/* In the scratch directory: the root of a container without an image, and its PROVIDED_DIR. */
#define SCRATCH_ROOT "root"
#define SCRATCH_PROVIDED "provided"

/* Fills shares that have only their scratch, and that empty directory. */
MUST_USE int shares_make(const struct launch *launch, const struct provisions *provisions,
                         struct shares *shares, struct error *err);
/* Fails if a hidden path has come into view. Nothing can mount in a running container, so the run
 * must then end. */
MUST_USE int shares_check_hidden(struct shares *shares, struct error *err);
