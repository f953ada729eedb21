/* The certificate authority that the command trusts for terminated connections: the one in bawn's
 * state, one that the settings name, or one that only this process has. Use it from one thread. */
#pragma once

#include "lib/policy/policy.h"

#include <openssl/types.h>

struct ca;

enum ca_clients {
    CA_FOR_THIS_HOST, /* they see this host's files, so its trust stores are overlaid */
    CA_FOR_ELSEWHERE, /* another image or machine: everything goes in PROVIDED_DIR */
};

/* Makes or loads the authority and sends on `channel`, as MSG_PROVIDE_*, the bundles and variables
 * that make programs trust it. `directory` is that of lib/net/authority.h, or NULL to keep nothing.
 * Call it before the process confines itself. For an authority that was kept, OpenSSL starts only
 * at the first ca_leaf(). */
MUST_USE int ca_open(const struct policy *policy, enum ca_clients clients, const char *directory,
                     int channel, struct ca **out, struct error *err);
/* The kept authority in `file`, which the command trusts already. */
MUST_USE int ca_open_trusted(int file, struct ca **out, struct error *err);

/* Borrowed until the next ca_leaf(); SSL_use_cert_and_key() takes its own references. */
struct leaf {
    X509 *certificate;
    EVP_PKEY *key;
    struct stack_st_X509 *chain; /* NULL unless the user's authority has one */
};

/* A server certificate for a name or an address, from a bounded cache. It opens no file. */
MUST_USE int ca_leaf(struct ca *ca, const struct host *host, struct leaf *leaf, struct error *err);

/* Takes NULL. */
void ca_free(struct ca *ca);
