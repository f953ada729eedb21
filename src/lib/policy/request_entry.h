/* The "host[:port][/glob]" strings of request rules. A rule's detail is
 *   {"path": [STRING...], "when"?, "reason"?, "unless"?: [{"path"?: [STRING...], "when"?}...]}
 * An entry that grants is read narrowly, and one that restricts is read widely. */
#pragma once

#include "lib/policy/policy.h"

enum entry_sense {
    ENTRY_GRANTS,
    ENTRY_RESTRICTS,
};

/* With port 0, an entry that names a port matches too. */
bool request_entry_names_host(const char *entry, enum entry_sense sense, const struct host *host,
                              uint16_t port);
/* Whether it has no path, or one that covers every path. */
bool request_entry_is_whole_host(const char *entry);
/* `path` comes from request_path_decode(). */
bool request_entry_names_path(const char *entry, enum entry_sense sense, const char *path);
/* Cuts any ":port" off a host with stars in it, and lowers its case. False if it is no host. */
bool request_entry_split_starred(char *host, uint64_t *port);

/* What is asked of a rule's entries. */
struct entry_query {
    const struct host *host;
    uint16_t port;
    const char *path; /* decoded; NULL for any path */
    /* With a path: request_entry_names_path(). The guard asks only of hosts, and does not link it.
     */
    bool (*names_path)(const char *entry, enum entry_sense sense, const char *path);
    bool whole_host;  /* only an entry with no path will do */
    bool no_wildcard; /* only an entry that spells the host out will do */
};

/* For a rule's detail or an exception. One without a "path" names everything. */
bool request_match_names(const json_t *match, enum entry_sense sense,
                         const struct entry_query *query);
bool request_rule_excepts(const struct rule *rule, const struct entry_query *query);
