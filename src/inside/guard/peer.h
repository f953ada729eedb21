/* The address that a call names, and whether a Unix socket may be reached at it. Failures are
 * negative errnos. */
#pragma once

#include "inside/guard/call.h"
#include "inside/inet.h"

#include <sys/un.h>

enum {
    PATH_AT = offsetof(struct sockaddr_un, sun_path),
};

/* Initialise it with PEER_INIT. */
struct peer {
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        union inet_address inet;
        struct sockaddr_storage storage;
    } address; /* zero beyond len */
    socklen_t len;
    int file; /* the socket file that the address was rewritten to lead to */
};

#define PEER_INIT ((struct peer){.file = -1})
void peer_free(struct peer *peer);
#define autopeer __attribute__((cleanup(peer_free)))

MUST_USE int peer_read(const struct call *call, uint64_t address, int len, struct peer *peer);
/* The path in a well-formed address of a Unix socket, or NULL. */
const char *peer_path(const struct peer *peer);
/* Whether it is such an address with no path. */
bool peer_is_abstract(const struct peer *peer);

/* For a Unix socket: judges the address and records a refusal. Returns 1 for a socket of the
 * host's, which only the guard can reach, and 0 for any other. A path is rewritten so that the
 * guard reaches exactly the file that was judged. */
MUST_USE int peer_admit(struct call *call, struct peer *peer);

/* Whether a rule names the peer's abstract socket. */
bool peer_is_listed(const struct call *call, const struct peer *peer);

/* The port of an address that is 127.0.0.1 or ::1, or 0. */
uint16_t peer_loopback_port(const struct peer *peer);
/* Nothing inside listens on that port. Records a refusal if something on the host does. */
void peer_explain_port(struct call *call, uint16_t port);

/* Whether Landlock keeps the command from the host's sockets. If not, no call that could name one
 * may continue: another thread can change both its address and its descriptor. */
bool peer_kernel_guards(const struct call *call);
