/* The self-signed certificate of a run's authority. It has to exist before the command starts, and
 * OpenSSL's providers, random generator and encoders take longer to start than a whole run may, so
 * it is made with the curve arithmetic alone. Even ECDSA_sign_ex(), given its nonce, needs an
 * EC_KEY, which has OpenSSL load its configuration. */
#pragma once

#include "base/error.h"
#include "secrets/secret.h"

/* Appends the certificate to `certificate` and sets *key to its ECPrivateKey, both in DER. */
MUST_USE int root_make(struct buf *certificate, struct secret **key, struct error *err);
