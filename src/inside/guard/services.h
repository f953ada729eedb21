/* Connections to the paths of lib/protocol/service.h. */
#pragma once

#include "inside/guard/peer.h"

/* Returns true if the peer is one of them, with the call's result. */
bool services_connect(struct call *call, int socket, const struct peer *peer, long *result);
