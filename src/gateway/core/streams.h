/* The connections that init hands over (lib/protocol/stream.h). */
#pragma once

#include "gateway/core/state.h"

/* Serves their socket until it closes, then ends the loop once what clients sent is delivered. */
void streams_serve(struct gateway *gateway);
