/* Small operations on non-blocking stream sockets. */
#pragma once

#include "lib/base/buf.h"

#include <stdbool.h>
#include <sys/types.h>

/* Sends what the socket takes and removes it from `bytes`. Returns -1 with errno set on an error,
 * which a full socket is not. */
MUST_USE int sock_flush(int fd, struct buf *bytes);
/* Adds at most 16 KiB to `bytes`. Returns as recv() does. */
MUST_USE ssize_t sock_fill(int fd, struct buf *bytes);
/* Whether a result of recv() or send() only means "not now". */
bool sock_must_wait(ssize_t result);
/* Whether a result of recv() means that nothing more will come. */
bool sock_has_ended(ssize_t result);
/* Makes a socket from elsewhere non-blocking and turns off Nagle's algorithm, whose delay the ends
 * of a connection have already applied or declined. */
void sock_adopt(int fd);
/* Makes the coming close() a reset. */
void sock_arm_reset(int fd);
/* Connects to a path or to @NAME without waiting. Returns the socket, or -1 with errno set. */
MUST_USE int sock_connect_unix(const char *address);
