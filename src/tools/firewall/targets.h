/* The addresses that clients may connect to without asking the resolver. No I/O. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/policy/policy.h"

struct alias_entry {
    struct host address;
    struct host name;
};

/* Zero-initialise it. */
struct targets {
    struct strv ipv4, ipv6; /* ADDRESS/BITS */
    struct alias_entry *aliases;
    size_t alias_count;
};

/* Adds the addresses and ranges that the policy's rules allow on some port. */
void targets_add_rules(struct targets *targets, const struct policy *policy);
/* Adds the entries of a hosts file that give an allowed name an address other than loopback. */
void targets_add_hosts(struct targets *targets, const struct policy *policy, struct cursor text);
void targets_free(struct targets *targets);

/* Adds the name servers of a resolv.conf, in canonical form. */
void targets_name_servers(struct cursor text, struct strv *servers);
