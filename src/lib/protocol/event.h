/* An event is a JSON object that records one verdict. The process that enforced it sends it to the
 * launcher (MSG_EVENT), which keeps the summary and the event file. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/verdict.h"

/* `kind` is "write", "read", "connect", "socket", "request" or "namespace". `target` is a path,
 * HOST[:PORT], a socket's address, "METHOD URL" or a program, and may hold any bytes. Callers may
 * add fields. */
MUST_USE json_t *event_verdict(const char *kind, const char *target, const struct verdict *verdict);

/* An allowed action that failed, or a limit that was hit: the user should hear `reason`. */
MUST_USE json_t *event_failure(const char *kind, const char *target, const char *reason);

/* A refusal of something that is absent from the view has this field. Only the launcher can tell
 * whether the host has it, and so whether the sandbox made a difference. */
#define UNSEEN_FIELD "unseen"

/* Sends the event on a message socket and releases it. */
void event_send(int socket, json_t *event);

/* Adds to the event's REMEDIES_FIELD that a rule of `key` for this value would allow it.
 * event_verdict() does this for the verdict's remedy. lib/protocol/advice.h makes flags of them. */
void event_add_remedy(json_t *event, enum key key, const char *value);
#define REMEDIES_FIELD "remedies"

/* Sets a field, unless the text is NULL. It may hold any bytes. */
void event_set_text(json_t *object, const char *field, const char *text);
/* A string field, or "" if there is none. */
const char *event_text(const json_t *event, const char *field);
