/* The connections that init hands over (net/stream.h). */
#pragma once

#include "gateway/state.h"

/* Serves `socket` until it closes, then ends the loop as soon as what clients sent is delivered. */
void streams_serve(struct gateway *gateway, int socket);
