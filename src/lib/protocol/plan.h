/* The mounts that give a sandbox its coarse shape. The launcher works them out before it starts any
 * process, and init only carries them out. Everything that no step names is absent or, under an
 * open root, the host's and read-only. */
#pragma once

#include "lib/protocol/codec.h"

enum step_kind {
    STEP_READ_ONLY, /* the host's own file or tree */
    STEP_WRITABLE,
    STEP_HIDDEN,
    STEP_PRIVATE,   /* an empty directory that ends with the sandbox */
    STEP_LINK,      /* a link of the host's that a hidden or private directory would swallow */
    STEP_OWN,       /* writable, from bawn's state: the workspace's home, or a part of it */
    STEP_ABSENT,    /* only for a closed root, which is no step */
    STEP_UNCOVERED, /* only in MSG_MOUNT: it is no longer hidden */
};

struct step {
    enum step_kind kind;
    char *path;   /* real */
    char *source; /* the text of a link; or NULL, or what is mounted in place of the host's */
    bool is_directory;
    bool closed;   /* a hidden directory gives EACCES, unless a step lies beneath it */
    bool is_cache; /* the host's tree shows beneath `source` */
};

/* The overlays of a stage, which come before all steps. */
struct plan_stage {
    char *store; /* NULL for none */
    struct strv trees;
    bool in_memory; /* the layers are made in a tmpfs over the store */
};

struct plan {
    bool root_closed;
    bool root_writable;
    /* Each directory comes before what is beneath it. */
    struct step *steps;
    size_t count;
    /* Hidden paths that do not exist yet, to be covered if they appear. */
    struct strv absent;
    struct strv devices;
    struct strv files; /* a path, then the text that it shows, and so on */
    struct plan_stage workspace_stage;
    struct plan_stage home_stage;
    /* As for warm_caches_open(). Without a store, each cache starts empty. */
    char *cache_store;
    char *cache_scratch;
    char *home;
    uint64_t private_size; /* of each private directory, or 0 for the kernel's choice */
    /* As for covers_open(). */
    struct strv delegated;
    bool guarded;
    bool shares_processes; /* the sandbox has no PID namespace */

    /* Only where nothing is mounted: the directory that the guard makes for this run. */
    char *scratch;
    char *stand_ins; /* with `scratch`: the directory for what stands for absent and hidden paths */
    struct strv variables; /* NAME=VALUE, for the command */
};

/* Init's file holds this, then the count and the numbers of the descriptors that the guard
 * inherits, then the plan. */
struct init_head {
    int control;   /* to the launcher */
    int to_guard;  /* and the guard's end: */
    int from_init; /* the `orders` of its start */
    int guard_program;
    int guard_start; /* a file with its struct start */
    bool shares_processes;
    bool redirects; /* outward connections, with nftables */
};

void plan_codec(struct codec *codec, struct plan *plan);
void plan_free(struct plan *plan);
