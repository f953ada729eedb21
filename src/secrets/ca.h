/* The certificate authority that the command trusts for terminated connections: made for this run,
 * with a key that exists only in this process, or the user's own. Use it from one thread. */
#pragma once

#include "policy/policy.h"

#include <openssl/types.h>

struct ca;

enum ca_clients {
    CA_FOR_THIS_HOST, /* they see this host's files, so its trust stores are overlaid */
    CA_FOR_ELSEWHERE, /* another image or machine: everything goes in PROVIDED_DIR */
};

/* Makes or loads the authority and sends on `channel`, as MSG_PROVIDE_*, the bundles and variables
 * that make programs trust it. Call it before the process confines itself. It does not start
 * OpenSSL for an authority of its own making; that waits for the first ca_leaf(). */
MUST_USE int ca_open(const struct policy *policy, enum ca_clients clients, int channel,
                     struct ca **out, struct error *err);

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
