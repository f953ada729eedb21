/* The messages of SOCKS5 (RFC 1928) and of its passwords (RFC 1929), for both ends. No I/O. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/cursor.h"
#include "lib/policy/host.h"

enum {
    SOCKS_VERSION = 5,
    SOCKS_PASSWORD_VERSION = 1,
    SOCKS_CONNECT = 1,
};

enum socks_method {
    SOCKS_OPEN = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_NO_METHOD = 0xff,
};

enum socks_reply {
    SOCKS_SUCCEEDED,
    SOCKS_FAILED,
    SOCKS_NOT_ALLOWED,
    SOCKS_NO_NETWORK,
    SOCKS_NO_HOST,
    SOCKS_REFUSED,
    SOCKS_EXPIRED,
    SOCKS_BAD_COMMAND,
    SOCKS_BAD_ADDRESS_TYPE,
};

enum socks_status {
    SOCKS_MORE,
    SOCKS_DONE,
    SOCKS_BAD,          /* another version, or a reserved byte that is not zero */
    SOCKS_UNKNOWN_TYPE, /* of address, so the message has no known end */
};

/* A request or a reply, which have the same form. */
struct socks_message {
    uint8_t code;       /* the command, or an enum socks_reply */
    bool well_named;    /* `host` is valid */
    struct cursor name; /* as it came, if the host was given by name */
    struct host host;
    uint16_t port;
};

/* Each reads one message from the start of `input`, which moves past it on SOCKS_DONE only. */
MUST_USE enum socks_status socks_parse_greeting(struct cursor *input, struct cursor *methods);
MUST_USE enum socks_status socks_parse_login(struct cursor *input, struct cursor *user,
                                             struct cursor *password);
MUST_USE enum socks_status socks_parse_message(struct cursor *input, struct socks_message *message);

/* `user` and `password` have at most 255 bytes each. */
void socks_add_login(struct buf *out, const char *user, const char *password);
void socks_add_message(struct buf *out, uint8_t code, const struct host *host, uint16_t port);
const char *socks_reply_text(uint8_t reply);
