/* The hellos that open the talk with the decider of `srt proxy`; gateway/core/decider.h has the
 * rest. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "lib/base/strv.h"

/* Says hello on `to`, waits for the answer on `from`, and adds its host patterns to the lists. It
 * reads nothing past the answer. The end of `stop_socket`, unless that is -1, ends the wait. */
MUST_USE int greeting_exchange(int from, int to, int stop_socket, struct strv *allowed,
                               struct strv *denied, struct error *err);
/* Reads `len` bytes, or fewer at the end, from a descriptor that may be non-blocking. */
MUST_USE int greeting_read(int fd, int stop_socket, size_t len, struct buf *out, struct error *err);
