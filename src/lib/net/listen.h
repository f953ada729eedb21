/* Non-blocking sockets that wait for clients. Each returns -1 with errno set. */
#pragma once

#include "lib/base/macros.h"

#include <stdint.h>

/* `type` is SOCK_STREAM or SOCK_DGRAM. `address` is numeric; "::" takes IPv4 as well. */
MUST_USE int listen_inet(int type, const char *address, uint16_t port);
/* `name` is @NAME. */
MUST_USE int listen_abstract(const char *name);
/* The port that a socket is bound to, or 0. */
uint16_t listen_port(int socket);
