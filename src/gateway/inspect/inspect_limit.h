/* The limits of connections whose requests are read. docs/reference/requests.md lists them for
 * users. */
#pragma once

enum {
    USUAL_MOST_TERMINATED = 4096, /* network.tlsTerminate.maxTunnels */
    USUAL_HANDSHAKE_MS = 10000,   /* network.tlsTerminate.handshakeTimeoutMs */
    VM_HANDSHAKE_MS = 120000,     /* an emulated client takes seconds to load the trusted roots */

    REJECTION_MS = 3000, /* a client that leaves silently within this refused the authority */
    TRIAL_HOLDS_MS = 60 * 1000, /* how long a server's TLS is left alone after one trial */
    MOST_REMEMBERED_SERVERS = 4096,

    MOST_EXCHANGES = 8192, /* requests in flight, over all connections */
    MOST_STREAMS = 100,    /* requests in flight, and connections to the server, for one client */
    MOST_INTERIM_HEADS = 8,
    MOST_RETRIES = 3,
    FREELY_ABANDONED = 200, /* HTTP/2 requests that a client resets before their answers, */
    ABANDONED_COST_MS = 10, /* and the pace of those that follow */

    /* A stage of a body stops when the next holds this much. */
    STAGE_BYTES = 64 << 10,
    /* HTTP/2 windows for one stream. The client is near and the server far. */
    CLIENT_WINDOW = 256 << 10,
    SERVER_WINDOW = 1 << 20,
    MOST_PENDING_FRAMES = 1024,
    MOST_RESETS = 50000,            /* of streams, by one client in a second */
    MOST_STALLED_BYTES = 512 << 20, /* all queues, together */
    MOST_HELD_BYTES = 256 << 20,    /* bodies that wait to be signed or reviewed, together */
    RANGE_MARGIN = 16 << 10,        /* asked for on each side of a range that is scrubbed */
    MOST_PEM_BYTES = 8 << 20,

    HEAD_MS = 60 * 1000,       /* to finish a request's head, once begun */
    IDLE_MS = 15 * 60 * 1000,  /* between requests */
    STALL_MS = 60 * 60 * 1000, /* with a request in flight and no byte in either direction */
    CLOSING_MS = 10 * 1000,    /* for a client that is still sending to read its last answer */
};
