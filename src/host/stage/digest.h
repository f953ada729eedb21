/* Digests that tell whether a file still holds what it held. They withstand accidents, not
 * attacks: a collision made inside can only keep a staged change from being applied. */
#pragma once

#include "lib/base/cursor.h"

/* Never 0. */
uint64_t digest_bytes(const void *bytes, size_t len);
/* Of a regular file or a link; 0 if it is too large or cannot be read. */
uint64_t digest_file(int directory, const char *name, uint64_t mode, uint64_t size);
