/* What a policy says about secrets: which entries are masked, how, and for which hosts. */
#pragma once

#include "gateway/secrets/settings.h"
#include "lib/policy/policy.h"

/* A policy has at most one for each variable or file. */
struct entry {
    enum key key; /* KEY_SECRET_ENV or KEY_SECRET_FILE */
    enum layer layer;
    char *name; /* of the variable, or the file's path */
    struct secret_settings how;
    struct host_pattern *hosts;
    size_t host_count;
};

/* Zero-initialise it. */
struct entries {
    struct entry *items;
    size_t count;
    json_t *aws_pairs; /* an array, with the standard variables where no rule pairs them */
    json_t *sigv4;     /* may be NULL */
    bool plain_text;   /* inject without TLS too */
};

MUST_USE int entries_read(const struct policy *policy, struct entries *entries, struct error *err);
void entries_free(struct entries *entries);

/* Adds an array of host patterns to the entry's. */
MUST_USE int entry_add_hosts(struct entry *entry, const json_t *hosts, struct error *err);
void entry_free(struct entry *entry);
bool entry_covers(const struct entry *entry, const struct host *host, uint16_t port);
