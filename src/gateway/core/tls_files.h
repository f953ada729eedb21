/* The files that TLS towards servers needs. They are read before the gateway confines itself and
 * parsed only at the first handshake, so that a run with no such handshake never starts OpenSSL. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

struct client_identity {
    json_t *hosts;
    char *path; /* of the certificate, for messages */
    struct buf certificate;
    struct buf key;
};

/* Zero-initialise it. */
struct tls_files {
    struct strv roots;       /* PEM texts: extraCaCertPaths, SSL_CERT_FILE and its kin */
    struct strv directories; /* hashed directories of roots */
    struct client_identity *identities;
    size_t identity_count;
};

/* A root file that cannot be read is left out, which trusts less. A client certificate that cannot
 * be read is an error. */
MUST_USE int tls_files_read(struct tls_files *files, const struct policy *policy,
                            struct error *err);

/* Adds the paths that are read during a handshake. */
void tls_files_root_paths(struct strv *paths);
