/* The connections that init hands over (lib/protocol/stream.h). */
#pragma once

#include "gateway/core/state.h"

/* Serves `socket` until it closes, then ends the loop as soon as what clients sent is delivered. */
void streams_serve(struct gateway *gateway, int socket);
