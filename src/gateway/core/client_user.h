/* Which user of this machine is at the other end of a TCP connection on the loopback. */
#pragma once

#include "lib/base/macros.h"

#include <sys/types.h>

/* The socket on which the kernel is asked, or -1 with errno set. Open it before confine(). */
MUST_USE int client_user_open(void);
/* Finds the owner of the socket that `client`, an accepted one, is connected to. Returns -1 with
 * errno set: ENOENT if no process of this network namespace holds such a socket. */
MUST_USE int client_user_find(int kernel, int client, uid_t *user);
