/* What `bawn allow` orders of PID 1. */
#pragma once

#include "inside/monitor/pid1.h"
#include "lib/protocol/msg.h"

/* Acts on a MSG_MOUNT, MSG_WIDEN or MSG_PUBLISH, and answers it. */
void widening_obey(struct pid1 *pid1, struct msg *msg);
