/* Which upstream proxy, if any, a connection goes through. No I/O. */
#pragma once

#include "lib/policy/policy.h"

enum route_kind {
    ROUTE_HTTP,
    ROUTE_HTTPS,
    ROUTE_SOCKS,
};

struct route {
    enum route_kind kind;
    struct host host;
    uint16_t port;
    char *socket_path; /* in place of the host, or NULL */
    char *label;       /* for messages: it has no password */
    /* Each of these may be NULL. */
    char *user;
    char *password;
    char *authorization; /* the value for Proxy-Authorization */
};

struct routes;

/* From the policy, and for what it leaves open from the usual variables of `environment`. */
MUST_USE int routes_load(const struct policy *policy, char *const *environment,
                         struct routes **routes, struct error *err);
/* NULL for a direct connection. `plain` is for HTTP without TLS. */
const struct route *route_for(const struct routes *routes, const struct host *host, uint16_t port,
                              bool plain);
/* Whether some route leads to this port of the loopback. */
bool routes_use_local_port(const struct routes *routes, uint16_t port);
/* Takes NULL. */
void routes_free(struct routes *routes);
