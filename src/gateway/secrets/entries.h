/* The secrets of a run, each with its hosts and its values. */
#pragma once

#include "gateway/secrets/values.h"
#include "lib/policy/policy.h"

/* How one variable or file is masked. What is not set is NULL, 0 or false. */
struct secret_settings {
    json_t *document; /* owns what the rest points to */
    bool is_file;
    const char *extract;
    const char *on_no_match;
    bool decodes;         /* it holds JWTs */
    const json_t *claims; /* an array of the names to mask in those */
    bool masks_duplicates;
    const json_t *hosts; /* an array of patterns */
    bool in_body;
    /* Where the value comes from, if not from the variable or the file itself. */
    bool has_source;
    const char *source_file;
    const json_t *source_command; /* a shell line, or an array of arguments */
    json_int_t source_lifetime;
};

/* A variable or a file that the policy masks, or a secret or a sign-in in an agent's files. */
struct entry {
    struct entry *next;
    enum key key; /* KEY_SECRET_ENV, KEY_SECRET_FILE or KEY_AGENT */
    enum layer layer;
    char *name; /* of the variable, or the file's path */
    struct secret_settings how;
    /* None after a reload has dropped the entry. A later reload can bring it back. */
    struct host_pattern *hosts;
    size_t host_count;
    struct values *values; /* NULL when nothing could be masked */
    /* Never injected: the values before the last refresh, which may still be valid, or a sign-in's
     * refresh token. May be NULL. */
    struct values *scrubbed;
    char *partly_shown; /* a variable as the command sees it, if extract masked only part */
    bool failing;       /* its source's last failure has been reported */
    struct sign_in *sign_in;
};

/* From a rule's detail, which it copies. Release `document`. */
struct secret_settings secret_settings_read(const json_t *detail);

/* Adds the policy's entries, at most one for each variable or file, without their values. */
MUST_USE int entries_read(const struct policy *policy, struct entry **list, struct error *err);
/* Takes hosts and injectBody from a new policy, as secrets_reload() describes. */
MUST_USE int entries_update(const struct policy *policy, struct entry *list, struct error *err);
/* The link to which the next entry will be added. */
struct entry **entries_end(struct entry **list);
/* Frees all but their sign-ins. */
void entries_free(struct entry **list);

struct entry *entry_add(struct entry **list, enum key key, const char *name);
/* The entry of a variable or a file, or NULL. `name` may be NULL. */
struct entry *entry_find(struct entry *list, const char *name);
MUST_USE int entry_add_host(struct entry *entry, const char *pattern, struct error *err);
/* Whether it has values, and they belong to this host. */
bool entry_covers(const struct entry *entry, const struct host *host, uint16_t port);
