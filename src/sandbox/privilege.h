/* Giving up what init has and the command must not. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Drops every capability for good, so that uid 0 regains none at exec, and sets no_new_privs. */
MUST_USE int privilege_drop(struct error *err);

/* The same without the bounding set, for a thread that runs no program. */
MUST_USE int privilege_drop_held(struct error *err);

/* Closes every descriptor above standard error but those listed; -1 in the list is ignored. */
MUST_USE int descriptors_keep(const int *kept, size_t count, struct error *err);

/* Fails if a standard descriptor would be a way out of the sandbox. */
MUST_USE int descriptors_check_standard(struct error *err);

/* Points a descriptor at /dev/null, so that this process does not hold the command's pipe open. */
void descriptor_release(int fd);
