/* The directory in bawn's state that keeps the user's certificate authority, and copies of the
 * host's trust stores with that authority added. The gateway writes both. The launcher only passes
 * the copies on, so a start needs neither the gateway nor OpenSSL.
 *
 *     authority.pem     the certificate, then its key
 *     trust-DIGEST      strings that end in NUL: NAME=VALUE for a variable, or the name of a file
 *     trust-DIGEST.N    such a file: the body of a MSG_PROVIDE_FILE
 *
 * DIGEST stands for the authority and the stores, so a copy is never changed, only outdated. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/net/trust_stores.h"

#define AUTHORITY_FILE "authority.pem"

/* Opens the authority's file. Returns -1 if there is none that is the user's own and still young.
 */
MUST_USE int authority_open(const char *directory);

/* The path of trust-DIGEST for an authority whose file starts with `pem`. The caller frees it. */
MUST_USE char *authority_copy_path(const char *directory, struct cursor pem,
                                   const struct trust_stores *stores);

/* Sends the copy that fits this host on `channel`, as MSG_PROVIDE_*, and adds its variables to
 * `variables`. Returns the authority's file, for the gateway; or -1 if there is no such copy. */
MUST_USE int authority_provide(const char *directory, const struct policy *policy, int channel,
                               struct strv *variables);
