/* An event is a JSON object that records one verdict. The process that enforced it sends it to the
 * launcher (MSG_EVENT), which keeps the summary and the event file. */
#pragma once

#include "policy/verdict.h"

/* `kind` is "write", "read", "connect", "socket" or "request". `target` is a path, HOST[:PORT],
 * a socket's address or "METHOD URL", and may hold any bytes. Callers may add fields. */
MUST_USE json_t *event_new(const char *kind, const char *target, const struct verdict *verdict);

/* An allowed action that failed, or a limit that was hit: the user should hear `reason`. */
MUST_USE json_t *event_failure(const char *kind, const char *target, const char *reason);

/* Sends the event on a message socket and releases it. */
void event_send(int socket, json_t *event);
