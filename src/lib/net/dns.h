/* The DNS messages that the resolver inside reads and writes (RFC 1035). No I/O. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/policy/policy.h"

enum dns_type {
    DNS_A = 1,
    DNS_MX = 15,
    DNS_TXT = 16,
    DNS_AAAA = 28,
    DNS_SRV = 33,
};

enum dns_code {
    DNS_OK = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
};

struct dns_query {
    uint32_t id;
    uint32_t flags;
    /* DNS_OK, or the code that the query must be answered with. */
    enum dns_code fault;
    struct cursor question; /* as it was sent, since clients compare it */
    uint32_t type;
    char name[256]; /* dotted, without a final dot */
};

/* Returns false for a packet that deserves no answer. The query points into the packet. */
MUST_USE bool dns_parse_query(struct cursor packet, struct dns_query *query);

/* Writes the reply, with one record of the query's type if `address_len` is not 0. */
void dns_write_reply(const struct dns_query *query, enum dns_code code, const uint8_t *address,
                     size_t address_len, struct buf *out);

/* Turns the reply that another server gave to the same question into one for this query. One that
 * is longer than `room` loses its records, and tells the client to ask over TCP. */
void dns_adopt_reply(const struct dns_query *query, size_t room, struct buf *reply);

/* Whether the host's resolver may be asked: for SRV, TXT and MX records of an allowed name, or of
 * a service of it, such as _mongodb._tcp.NAME. */
bool dns_may_forward(const struct policy *policy, const char *name, uint32_t type);
