/* Hears of the packets that the rules refuse, through the namespace's own netfilter log. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/policy/host.h"

enum {
    DROPS_GROUP = 25207,
    DROPS_HEAD_BYTES = 64,
};

struct drop {
    struct host address;
    uint8_t protocol; /* IPPROTO_* */
    uint16_t port;    /* 0 unless it is TCP or UDP */
};

/* A socket on which the kernel reports them, or -1 if it cannot. Needs CAP_NET_ADMIN. */
MUST_USE int drops_open(void);
/* Reads the next report in a datagram from that socket. No I/O. */
MUST_USE bool drops_next(struct cursor *datagram, struct drop *drop);
