/* The limits of the gateway's core. docs/network.md lists them for users. */
#pragma once

enum {
    MOST_CONNECTIONS = 16384,
    MOST_QUEUED_BYTES = 4 << 20, /* messages that the launcher has not taken */

    DIAL_TIMEOUT_MS = 30000, /* resolving, connecting and any upstream proxy's answer */
    NEXT_ADDRESS_MS = 200,   /* before the next address is tried alongside (RFC 8305) */
    MOST_ADDRESSES = 16,
    MOST_RESOLVER_THREADS = 16,
    MOST_CACHED_NAMES = 128,
    NAME_CACHE_MS = 5000,

    FIRST_BYTE_MS = 20,       /* before a silent client is taken to wait for a greeting */
    OPENING_MS = 30000,       /* to finish a TLS hello or a proxy request, once begun */
    MOST_HELLO_BYTES = 65536, /* a TLS hello with its record headers */
    MOST_PROXY_HEAD = 65536,  /* the head of a proxy request, or of an upstream proxy's answer */
    LINGER_MS = 2000,         /* for a refused client to read why */

    ASK_TIMEOUT_MS = 120000,
    MOST_ASKS = 256,
};
