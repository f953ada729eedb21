#pragma once

#include "lib/policy/policy.h"

/* network.tlsTerminate. Its pointers are the policy's, and what is not set is NULL or 0. */
struct tls_settings {
    /* No settings file can set this: it is a key and a certificate that came on a descriptor. */
    const char *authority_pem;
    const char *certificate_path;
    const char *key_path;
    const json_t *extra_roots; /* an array of paths */
    const json_t *clients;     /* an array of clientCertificates */
    int most_tunnels;
    int handshake_ms;
};

struct tls_settings tls_settings_of(const struct policy *policy);
