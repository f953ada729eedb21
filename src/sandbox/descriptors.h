/* Keeps inherited descriptors from leading out of a sandbox, or from being held open by it. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* Closes every descriptor above standard error but those listed; -1 in the list is ignored. */
MUST_USE int descriptors_keep(const int *kept, size_t count, struct error *err);

/* Fails if a standard descriptor would be a way out of the sandbox. */
MUST_USE int descriptors_check_standard(struct error *err);

/* Points a descriptor at /dev/null, so that this process does not hold the command's pipe open. */
void descriptor_release(int fd);
