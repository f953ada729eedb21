/* Tells a client that speaks HTTP, in TLS or not, why its host is refused. Nothing is looked up or
 * dialled for it. Any other client is reset. */
#pragma once

#include "gateway/core/refusal.h"

/* Takes the connection, and copies the refusal. */
void refused_explain(struct conn *conn, const struct refusal *refusal);
