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
/* For the launcher: false if the action would have failed outside too. */
bool event_matters(const json_t *event);

/* Sends the event on a message socket and releases it. */
void event_send(int socket, json_t *event);

/* Adds the flag of `key` to the event's "flags" (arguments) and "fix" (the same for a shell).
 * event_verdict() does this for the verdict's remedy. A path is taken literally, not as a glob. */
void event_add_fix(json_t *event, enum key key, const char *value);

/* Replaces a fix that a managed lock would ignore by a hint that says so, and words it
 * as a setting for a command that takes no flags. */
void event_respect_locks(json_t *event, const struct policy *policy);

/* A string field, or "" if there is none. */
const char *event_text(const json_t *event, const char *field);

/* "refused KIND TARGET" or "failed KIND TARGET", for a log. The caller frees it. */
MUST_USE char *event_headline(const json_t *event);
/* Adds a path as the value of a rule that names exactly it; the second undoes that. */
void event_quote_path(struct buf *out, const char *path);
MUST_USE char *event_unquote_path(const char *value);

/* The kind of the event by which the guard has the launcher record a git target as untracked. */
#define UNTRACKED_EVENT "untracked"
