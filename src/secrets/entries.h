/* What a policy says about secrets: which entries are masked, how, and for which hosts. */
#pragma once

#include "policy/policy.h"

struct grant {
    struct host_pattern hosts;
    bool body; /* the secret may go in a request's body */
};

/* All the rules for one variable or file: their hosts add up, and a later option wins. */
struct entry {
    enum key key; /* KEY_SECRET_ENV or KEY_SECRET_FILE */
    enum layer layer;
    char *name; /* of the variable, or the file's path */
    json_t *how;
    struct grant *grants;
    size_t grant_count;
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
/* Returns NULL if there is none. A variable's name is never a file's, which starts with "/". */
struct entry *entries_find(const struct entries *entries, const char *name);
void entries_free(struct entries *entries);

/* A grant for the host, one that covers bodies if there is one, or NULL. */
const struct grant *entry_grant(const struct entry *entry, const struct host *host, uint16_t port);
/* A string member of `object`, or NULL. */
const char *text_member(const json_t *object, const char *name);
