/* The process that reads secrets from host commands and files, at the start and whenever one
 * expires. It is not confined, so it takes no orders: it knows its sources from the fork, and only
 * sends. It ends when its socket closes. */
#pragma once

#include "gateway/secrets/entries.h"

/* Zero-initialise it. */
struct fetched {
    struct entry *entry; /* NULL if it is none of `entries` */
    struct buf value;    /* the caller wipes it */
    bool failed;
    struct error error;
};

/* Sets *socket to -1 if no entry has a source. The first results come in the entries' order. */
MUST_USE int fetcher_start(const struct policy *policy, const struct entry *entries, int *socket,
                           struct error *err);
/* Returns as msg_receive() does. */
MUST_USE int fetcher_receive(int socket, struct entry *entries, struct fetched *fetched);

/* For a child of the gateway: leaves its session and keeps no descriptor but the socket, whose new
 * number it returns. */
int helper_detach(int socket);
