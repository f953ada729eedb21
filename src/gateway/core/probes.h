/* Reaches a server before its client connects, so that connect() inside gives the server's answer
 * (inside/resolver/probe.h). The server sees one connection: the client gets the one that was made
 * here. */
#pragma once

#include "gateway/core/conn.h"

/* Takes the connection, whose client is init and whose target is set. */
void probes_serve(struct conn *conn);
/* A connection to the admitted target that waits for a client, or -1. */
MUST_USE int probes_take(const struct conn *conn);
