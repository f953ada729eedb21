/* The limits of the gateway's core. docs/reference/network.md lists them for users. */
#pragma once

enum {
    MOST_CONNECTIONS = 16384,
    MOST_TO_REFUSE = 32,         /* taken on beyond that, to be told so */
    MOST_FOR_STATUS = 64,        /* or to ask how the proxy is */
    MOST_QUEUED_BYTES = 4 << 20, /* messages that the launcher has not taken */

    DIAL_TIMEOUT_MS = 30000, /* resolving, connecting and any upstream proxy's answer */
    NEXT_ADDRESS_MS = 200,   /* before the next address is tried alongside (RFC 8305) */
    MOST_ADDRESSES = 16,
    MOST_RESOLVER_THREADS = 4096, /* so that a dead name server holds up only its own names */
    MOST_RECORD_LOOKUPS = 256,
    UNCLAIMED_MS = 2000, /* for a client to take the connection that was made for it */
    MOST_CACHED_NAMES = 128,
    NAME_CACHE_MS = 5000,
    KEEP_ALIVE_SECONDS = 60,
    MOST_PIPES = 32, /* further busy tunnels copy */
    PIPE_BYTES = 256 << 10,
    DRAIN_MS = 10000, /* after one peer's reset, for the other to take what came before */

    FIRST_BYTE_MS = 20,          /* before a silent client is taken to wait for a greeting */
    WEB_FIRST_BYTE_MS = 1000,    /* the same on ports 80 and 443 */
    MOST_WATCHED_LINE = 2 << 20, /* a longer first line is no server's request line */
    MOST_FLIGHTS = 8,            /* reads from a client in which STARTTLS is looked for */
    OPENING_MS = 30000,          /* to finish a TLS hello or a proxy request, once begun */
    MOST_HELLO_BYTES = 65536,    /* a TLS hello with its record headers */
    MOST_KEPT_LINE = 65536,      /* of a first line, in case it turns out to be HTTP's */
    LINGER_MS = 2000,            /* for a refused client to read why */

    LAST_DELIVERY_MS = 2000, /* for what clients sent before the sandbox ended */

    ASK_TIMEOUT_MS = 120000,
    MOST_ASKS = 256,
};
