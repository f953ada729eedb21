/* Gives the caller's mount namespace the shape of a plan. */
#pragma once

#include "lib/mount/covers.h"
#include "lib/protocol/plan.h"

/* Cuts the namespace off from the host's later mounts, which would arrive writable. Do this first.
 */
MUST_USE int mounts_detach(struct error *err);

/* It leaves out the plan's stages and files.
 * Afterwards /proc is missing or the host's, and the working directory may still lead to the host's
 * tree: the caller must replace both. */
MUST_USE int mounts_apply(const struct plan *plan, struct covers **covers, struct error *err);
