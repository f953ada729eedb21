/* Puts every request to the external decider of `srt proxy`, once the hellos have been exchanged.
 * If the decider ends or breaks the protocol, every request is refused and the gateway stops. */
#pragma once

#include "gateway/core/state.h"

/* Takes the descriptors. `may_set_in_plain` lets a verdict add fields to a request without TLS. */
void decider_open(struct gateway *gateway, int from, int to, bool may_set_in_plain);
