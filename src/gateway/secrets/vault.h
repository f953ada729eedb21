/* The inside of struct secrets, for this module only. */
#pragma once

#include "gateway/secrets/entries.h"
#include "gateway/secrets/values.h"

/* What was read for one entry. It stays when a reload drops the entry, so that a later reload can
 * bring the entry back. */
struct slot {
    char *name;
    struct secret_settings how;
    char *partly_shown;      /* a variable as the command sees it, if extract masked only part */
    struct values *values;   /* NULL when nothing could be masked */
    struct values *previous; /* before the last refresh; it may still be valid, so it is scrubbed */
    bool failing;            /* its source's last failure has been reported */
};

/* A secret that was found in an agent's settings. */
struct found_secret {
    struct entry entry;
    struct values *values;
};

struct sign_in;

struct secrets {
    struct entries entries;
    struct slot *slots;
    size_t slot_count;
    struct found_secret *found;
    size_t found_count;
    struct sign_in *sign_ins; /* a list */
    uint8_t seed[SHA256_BYTES];
    int channel; /* borrowed */
    int fetcher;
};

/* Returns NULL if there is none. */
struct slot *vault_slot(const struct secrets *secrets, const char *name);
/* Tells the user about an entry. `reason` holds no secret. */
void vault_warn(const struct secrets *secrets, const char *name, const char *reason);
/* Fills every slot, and sends what the command sees in place of each entry. */
MUST_USE int vault_fill(struct secrets *secrets, const struct policy *policy, struct error *err);
