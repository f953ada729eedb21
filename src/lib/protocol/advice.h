/* What the user is told of an event. The guard sends only the facts, and links none of this. */
#pragma once

#include "lib/protocol/event.h"

/* Expands the phrases, and turns the remedies into "flags" (arguments) and "fix" (the same for a
 * shell). If `bawn allow` can add them all, "allow" is that command line. A fix that a managed lock
 * would ignore becomes a hint that says so, and for a command that takes no flags it names the
 * settings. */
void event_advise(json_t *event, const struct policy *policy);
/* For the launcher: false if the action would have failed outside too. */
bool event_matters(const json_t *event);

/* "refused KIND TARGET" or "failed KIND TARGET", for a log. The caller frees it. */
MUST_USE char *event_headline(const json_t *event);
/* Adds a path as the value of a rule that names exactly it; the second undoes that. */
void event_quote_path(struct buf *out, const char *path);
MUST_USE char *event_unquote_path(const char *value);

/* What `bawn allow` takes, and the key for each of those words; KEY_NONE for any other. */
#define ALLOW_WORDS "read write connect host-port publish ssh sign-commits"
enum key allow_key_of(const char *word);
