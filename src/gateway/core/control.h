/* The gateway's side of its talk with the launcher (lib/protocol/stream.h). */
#pragma once

#include "gateway/core/state.h"

/* Waits for the first policy, opens the secrets and the CA, and says MSG_PROVIDED. It needs the
 * process as it was started: unconfined, with one thread and its whole environment. */
MUST_USE int control_begin(struct gateway *gateway, struct error *err);
/* Serves later messages from the loop, which it ends when the socket closes. */
void control_serve(struct gateway *gateway);
