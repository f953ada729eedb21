/* Java's JKS trust store, which every version of Java reads whatever type it expects. */
#pragma once

#include "secrets/secret.h"

bool jks_recognise(struct cursor store);
/* Fills the empty `out` with the entries of `store`, which is empty or recognised, and the
 * certificates in `pem`, under Java's default password. */
void jks_extend(struct cursor store, struct cursor pem, struct buf *out);
