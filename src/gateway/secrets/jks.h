/* Java's JKS trust store, which every version of Java reads whatever type it expects. */
#pragma once

#include "gateway/secrets/secret.h"

/* Both sign the store with Java's default password. */

/* Adds the certificates in `pem` to the store that `file` holds from `start` on. Returns false, and
 * changes nothing, if that is no JKS. */
MUST_USE bool jks_extend(struct buf *file, size_t start, struct cursor pem);
/* Appends a new store. */
void jks_make(struct buf *file, struct cursor pem);
