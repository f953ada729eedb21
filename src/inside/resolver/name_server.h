/* The name server of a closed network namespace, over UDP and TCP. What has to wait gets a thread,
 * so that no client holds up another. */
#pragma once

#include "inside/resolver/capture.h"

struct name_server {
    struct capture *capture;
    int streams; /* leads to the gateway */
    _Atomic int threads;
};

/* Answers a query that waits on this datagram socket. */
void name_server_read(struct name_server *server, int socket);
/* Takes a client's TCP connection. */
void name_server_adopt(struct name_server *server, int socket);

/* Takes a connected socket on which each packet is a query. */
void name_server_adopt_packets(struct name_server *server, int socket);
