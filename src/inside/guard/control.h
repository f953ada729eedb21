/* The control messages of sendmsg(), delimited exactly as the kernel will. One that this missed
 * could make the guard send a descriptor of its own. */
#pragma once

#include "lib/base/cursor.h"

#include <sys/socket.h>

/* Takes the next message. Returns 1, 0 at the end, or -1 if the rest is malformed. */
MUST_USE int control_next(struct cursor *rest, struct cmsghdr *header, struct cursor *data);
