/* Reads the server name and protocols from a TLS ClientHello (RFC 8446 section 4.1.2, RFC 6066
 * section 3). */
#pragma once

#include "lib/base/cursor.h"
#include "lib/policy/host.h"

enum {
    TLS_RECORD_HEADER = 5,
    TLS_CHANGE_CIPHER = 20,
    TLS_ALERT = 21,
    TLS_HANDSHAKE = 22,
    TLS_DATA = 23,
    TLS_MAJOR = 3,
    TLS_CLIENT_HELLO = 1,
};

enum hello_status {
    HELLO_PARTIAL,
    HELLO_WHOLE,
    HELLO_BAD,
};

struct hello {
    size_t size; /* of the records that hold it */
    bool named;
    struct host name;
    bool offers_h2;
};

/* `records` starts at a record. The hello may span records, and must end where one ends. Anything
 * that two servers could read differently, such as a second name, is HELLO_BAD. */
enum hello_status hello_parse(struct cursor records, struct hello *hello);
