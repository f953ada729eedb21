/* Hosts and host patterns. A host is parsed once, here; nothing else interprets a name. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

enum host_kind {
    HOST_NAME,
    HOST_IPV4,
    HOST_IPV6,
};

/* Plain data, so it can be copied and sent. */
struct host {
    enum host_kind kind;
    uint8_t address[16]; /* network order; IPv4 uses the first four bytes */
    char text[256];      /* canonical: lower case, no final dot, no brackets */
};

/* A name, an IPv4 address in any form that URLs allow, or an IPv6 address with or without
 * brackets. A mapped IPv6 address becomes IPv4. */
MUST_USE int host_parse(const char *text, size_t len, struct host *host, struct error *err);
/* HOST[:PORT]; *port is 0 when there is none. */
MUST_USE int host_parse_with_port(const char *text, size_t len, struct host *host, uint16_t *port,
                                  struct error *err);
/* `address` is AF_INET or AF_INET6. */
void host_from_sockaddr(const struct sockaddr *address, struct host *host, uint16_t *port);
/* For an address, not a name. Returns the length used. */
socklen_t host_to_sockaddr(const struct host *host, uint16_t port, struct sockaddr_storage *out);
bool host_equal(const struct host *left, const struct host *right);
/* HOST:PORT with brackets where needed, or HOST for port 0. The caller frees it. */
MUST_USE char *host_format(const struct host *host, uint16_t port);

enum pattern_kind {
    PATTERN_EXACT,      /* a.com */
    PATTERN_SUBDOMAINS, /* *.a.com, never a.com */
    PATTERN_RANGE,      /* an address or a CIDR */
    PATTERN_ANY,        /* * */
};

struct host_pattern {
    enum pattern_kind kind;
    struct host host;
    uint8_t prefix_bits;
    uint16_t port; /* 0 for every port */
};

MUST_USE int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *err);
/* Port 0 asks whether the host matches on some port. */
bool host_pattern_matches(const struct host_pattern *pattern, const struct host *host,
                          uint16_t port);
/* The canonical spelling. The caller frees it. */
MUST_USE char *host_pattern_format(const struct host_pattern *pattern);
/* Whether the pattern is one name or one address. */
bool host_pattern_is_single(const struct host_pattern *pattern);
/* Whether an address starts with the first `bits` bits of `prefix`. */
bool host_has_prefix(const struct host *host, const uint8_t *prefix, unsigned bits);
/* An address from 4 or 16 bytes in network order. A mapped IPv6 address becomes IPv4. */
void host_from_bytes(const uint8_t *bytes, size_t len, struct host *host);
