/* Whether a connection may go to its target: the policy's verdict, and the user's if it asks. */
#pragma once

#include "gateway/core/conn.h"
#include "gateway/core/refusal.h"

/* `refusal` is NULL if the connection is admitted. Either way its event has been sent. */
typedef void admit_done(void *arg, const struct refusal *refusal);

/* Judges conn->host and conn->port by the newest rules. Calls `done` once, perhaps from this call;
 * the connection must live until then. */
void admit(struct conn *conn, admit_done *done, void *arg);

/* Acts on a verdict that cannot ask: sends its event, and fills *refusal if it returns false.
 * Past the limit on open connections it refuses even what is allowed. */
MUST_USE bool admit_by(struct conn *conn, const char *what, const char *target,
                       const struct verdict *verdict, struct refusal *refusal);
