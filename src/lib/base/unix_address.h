/* The two ends of a Unix socket: its address, as rules spell it, and its peer. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* `name` is a path or @NAME. Returns the address's length, or 0 with errno set if it is too long.
 */
MUST_USE socklen_t unix_address(const char *name, struct sockaddr_un *address);

/* Whether the other end of a Unix socket belongs to this user. */
bool peer_is_user(int socket, uid_t uid);
