/* The overlay mount itself. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/plan.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether layers in this directory can record a replaced directory and a deleted file. */
bool overlay_can_hold_layers(int directory);
/* The error and the fix for a state directory that cannot. Returns -1. */
int overlay_refuse_store(const char *state, struct error *err);
/* Makes upper.NUMBER and work.NUMBER in a stage's directory. Returns -1 with errno set. */
MUST_USE int overlay_make_layer(int store, size_t number, const char *tree);
/* Mounts each layer over its directory's own path. The caller has user and mount namespaces of its
 * own, and the host's tree still in view. Descriptors opened earlier, and the working directory,
 * still lead to the real files: nothing may be bound from them. */
MUST_USE int overlay_mount_stage(const struct plan_stage *stage, struct error *err);
/* The options with which another program mounts the same, or NULL. The paths go through links made
 * in the directory `links`, whose own path must need no escaping. The caller frees the result. */
MUST_USE char *overlay_options_elsewhere(const char *store, size_t number, const char *tree,
                                         const char *links, struct error *err);
