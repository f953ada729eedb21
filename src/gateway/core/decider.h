/* Puts every request to the external decider of `srt proxy`, once the hellos have been exchanged.
 * If the decider ends or breaks the protocol, every request is refused and the gateway stops. */
#pragma once

#include "gateway/core/state.h"
#include "gateway/inspect/exchange.h"
#include "lib/policy/request.h"

/* Takes the descriptors. `may_set_in_plain` lets a verdict add fields to a request without TLS. */
void decider_open(struct gateway *gateway, int from, int to, bool may_set_in_plain);
/* For a request that the rules allow. The exchange waits until it is refused or is set to another
 * stage, which may be at once. */
void decider_review(struct exchange *exchange, const struct request *facts);
/* For an exchange that has collected what the decider wants. `cut` says that the body goes on. */
void decider_show_body(struct exchange *exchange, bool cut);
/* Ends the exchange's review, if it is in one. */
void decider_forget(struct exchange *exchange);
