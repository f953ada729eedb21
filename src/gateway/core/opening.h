/* The start of an admitted connection: finds out what it speaks, checks the name in a TLS hello,
 * and hands it to the inspector or to a tunnel. */
#pragma once

#include "gateway/core/conn.h"

#define OPAQUE_REFUSED "connections that cannot be inspected are refused"

/* Takes the connection, with any bytes in conn->early and any conn->spare. */
void opening_start(struct conn *conn);

enum opening_state {
    OPENING_WATCHING,
    OPENING_DONE, /* all further bytes may pass; for a tunnel, the opening is freed */
    OPENING_GONE, /* it is freed, and has called tunnel_dissolve() if it had a tunnel */
};

/* A tunnel calls these, from the loop, while an opening watches its first bytes. */
struct opening;
/* Bytes were added to conn->early, or the client has `ended`, which ends the watching. It adds what
 * may go to the server to `pass`. */
enum opening_state opening_from_client(struct opening *opening, bool ended, struct buf *pass);
/* These bytes go to the client next, unless the opening dissolves the tunnel. */
enum opening_state opening_from_server(struct opening *opening, const void *bytes, size_t len);
/* The tunnel has ended. */
void opening_free(struct opening *opening);

/* Whether the connection may carry nothing that the gateway cannot read. */
bool opening_must_read(const struct conn *conn);
/* Whether a client may call the connection's target by this name. A target that is an address may
 * be called by any name that could be reached unread anyway. */
bool opening_name_fits(const struct conn *conn, const struct host *name);
