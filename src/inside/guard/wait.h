/* Operations that can wait for another process: the open of a FIFO, connect and send. */
#pragma once

#include "inside/guard/call.h"

/* Installs the handler of the signal that interrupts a waiting worker, and blocks that signal in
 * this thread. Returns -1 with errno set. */
MUST_USE int wait_prepare(void);

/* Unlocks and runs `attempt`, which returns a negative errno or a result. No signal but a fatal one
 * wakes a caller that the guard is serving, so the attempt is interrupted now and then to look for
 * one, and repeated if there is none. Gives -EAGAIN after `timeout_ms`, unless that is 0. */
MUST_USE long wait_for(struct call *call, long (*attempt)(void *), void *argument,
                       int64_t timeout_ms);

/* The same for a socket: without waiting if it does not block, and within its send timeout. */
MUST_USE long wait_for_socket(struct call *call, int socket, long (*attempt)(void *),
                              void *argument);
