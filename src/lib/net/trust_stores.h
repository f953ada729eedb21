/* The files from which this host's programs take their trusted roots. */
#pragma once

#include "lib/policy/policy.h"

/* Real paths, each listed once, of stores that the command may read. Zero-initialise it. */
struct trust_stores {
    char *system;      /* the system's bundle, or NULL */
    struct strv named; /* PEM files that variables such as SSL_CERT_FILE name */
    struct strv java;
};

#define autostores __attribute__((cleanup(trust_stores_free)))

void trust_stores_find(const struct policy *policy, struct trust_stores *stores);
/* Changes when a store is added, removed or written. */
uint64_t trust_stores_digest(const struct trust_stores *stores);
void trust_stores_free(struct trust_stores *stores);

/* The file that holds this system's roots, or NULL. */
const char *trust_system_bundle(void);
