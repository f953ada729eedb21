/* The overlay mount itself. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether layers in this directory can record a replaced directory and a deleted file. */
bool overlay_can_hold_layers(int directory);
/* The error and the fix for a state directory that cannot. Returns -1. */
int overlay_refuse_store(const char *state, struct error *err);
/* Mounts the layer upper.NUMBER of the stage in `store` over `tree`. */
MUST_USE int overlay_mount(const char *store, size_t number, const char *tree, struct error *err);
/* The options with which another program mounts the same, or NULL. The paths go through links made
 * in the directory `links`, whose own path must need no escaping. The caller frees the result. */
MUST_USE char *overlay_options_elsewhere(const char *store, size_t number, const char *tree,
                                         const char *links, struct error *err);
