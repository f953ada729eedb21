/* podman and docker: which one to use, and the command line of a hardened container. */
#pragma once

#include "host/boundary/shares.h"

/* docker cannot run without an image, so it gets one with no files. */
#define EMPTY_IMAGE "localhost/bawn-empty:1"
#define SUPERVISOR_SOCKET "supervisor"

struct engine {
    char *program;
    bool is_docker;
    bool in_gvisor;
    char *runsc;            /* for podman with gVisor; docker's daemon has its own */
    bool maps_user_to_root; /* root in the container is the caller */
    bool needs_id_map;      /* the container is NONROOT_ID, and its shares are root's */
};

/* The one that $BAWN_ENGINE names, or else the first on PATH. The policy may be NULL. */
MUST_USE int engine_find(const struct policy *policy, bool in_gvisor, struct engine *engine,
                         struct error *err);
void engine_free(struct engine *engine);
#define autoengine __attribute__((cleanup(engine_free)))

/* The container is named after the scratch directory. Its guest connects to SUPERVISOR_SOCKET in
 * PROVIDED_DIR, but in gVisor, which is not let at any socket of the host, it talks over standard
 * input and output. */
void engine_command(const struct engine *engine, const struct policy *policy,
                    const struct shares *shares, struct strv *argv);
/* The volume that must be made for a share before that command, or NULL. podman passes the options
 * of an unnamed one on to the runtime, and runsc refuses them. The caller frees the name. */
MUST_USE char *engine_named_volume(const struct engine *engine, const struct shares *shares,
                                   size_t index);
