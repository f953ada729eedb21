/* The inside of struct secrets, for this module only. */
#pragma once

#include "gateway/secrets/entries.h"

struct secrets {
    struct entry *entries; /* the policy's, then the agents' */
    json_t *aws_pairs;     /* an array, with the standard variables where no rule pairs them */
    json_t *sigv4;         /* may be NULL */
    bool plain_text;       /* inject without TLS too */
    uint8_t seed[SHA256_BYTES];
    int channel; /* borrowed */
    int fetcher;
};

/* Tells the user about an entry. The reason holds no secret. */
void vault_warn(const struct secrets *secrets, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Reads the values of the policy's entries, and sends what the command sees in place of each. */
MUST_USE int vault_fill(struct secrets *secrets, const struct policy *policy, struct error *err);
