/* Keeps inherited descriptors from leading out of a sandbox, or from being held open by it. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>

/* Closes every descriptor above standard error but those listed; -1 in the list is ignored. */
MUST_USE int descriptors_keep(const int *kept, size_t count, struct error *err);

/* Fails if a standard descriptor would be a way out of the sandbox. */
MUST_USE int descriptors_check_standard(struct error *err);

/* Points a descriptor at /dev/null, so that this process does not hold the command's pipe open. */
void descriptor_release(int fd);
void descriptors_release_standard(void);

/* Lets this process have as many open as its hard limit allows. */
void descriptors_raise_limit(void);

/* A closed standard descriptor would be reused for one of bawn's own and leak into the sandbox.
 * This fills it until the next exec, so the command finds it closed, as it was. */
MUST_USE bool descriptors_fill_standard(void);

/* Lets these descriptors pass the next exec, and closes the others above standard error. 0 or less
 * in the list is ignored. */
MUST_USE int descriptors_pass(const int *passed, size_t count, struct error *err);
/* For a program that was started so: makes them close-on-exec again, and reads and closes the file
 * whose descriptor has this number. */
MUST_USE bool descriptors_take_inherited(const char *number, struct buf *content);
