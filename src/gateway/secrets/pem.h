/* Certificates in PEM text, handled without parsing them. */
#pragma once

#include "gateway/secrets/secret.h"

/* Moves past the next certificate and gives the base64 between its markers. */
MUST_USE bool pem_next(struct cursor *text, struct cursor *base64);
/* Appends the certificates of `text` and nothing else, such as a key beside them. Returns their
 * number. */
size_t pem_copy(struct buf *out, struct cursor text);
