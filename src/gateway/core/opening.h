/* The start of an admitted connection: finds out what it speaks, checks the name in a TLS hello,
 * and hands it to the inspector or to a tunnel. */
#pragma once

#include "gateway/core/conn.h"

#define OPAQUE_REFUSED "connections that cannot be inspected are refused"

/* Takes the connection, with any bytes in conn->early and any conn->spare. */
void opening_start(struct conn *conn);
/* Whether the connection may carry nothing that the gateway cannot read. */
bool opening_must_read(const struct conn *conn);
/* Whether a client may call the connection's target by this name. A target that is an address may
 * be called by any name that could be reached unread anyway. */
bool opening_name_fits(const struct conn *conn, const struct host *name);
