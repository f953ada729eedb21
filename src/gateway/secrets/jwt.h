/* Stand-ins for JSON Web Tokens, for clients that decode their token before they send it. */
#pragma once

#include "gateway/secrets/stand_in.h"

#include <jansson.h>

/* Adds a new token to `pairs` and returns its stand-in, or NULL if it is not a JWT. With `claims`,
 * an array of names, the stand-in keeps the header and all other claims, each masked claim becomes
 * a pair too, and a token that has none of them gives NULL. */
const char *jwt_mask(struct cursor token, const json_t *claims, struct mint *mint,
                     struct pairs *pairs);
/* The token's claims, or NULL if it is not a JWT. */
MUST_USE json_t *jwt_claims(struct cursor token);
