/* The name server of a closed network namespace, over UDP and TCP. What has to wait gets a thread,
 * so that no client holds up another. */
#pragma once

#include "inside/resolver/network.h"

/* Answers a query that waits on this datagram socket. */
void name_server_read(struct network *network, int socket);
/* Takes a client's connection: a SOCK_STREAM, or a SOCK_SEQPACKET with a query in each packet. */
void name_server_adopt(struct network *network, int socket, int type);
