/* The address of a Unix socket, from the way that rules spell it. */
#pragma once

#include "base/macros.h"

#include <sys/socket.h>
#include <sys/un.h>

/* `name` is a path or @NAME. Returns the address's length, or 0 with errno set if it is too long.
 */
MUST_USE socklen_t unix_address(const char *name, struct sockaddr_un *address);
