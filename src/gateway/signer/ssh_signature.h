/* Checks a server's signature, with keys and signatures as ssh sends them. */
#pragma once

#include "lib/base/cursor.h"

/* For Ed25519, ECDSA on the NIST curves, and RSA with SHA-2. */
bool ssh_signature_holds(struct cursor key, struct cursor signature, struct cursor data);
