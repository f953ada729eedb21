/* An agent's state directory, seen from outside. Sandboxes write there, perhaps at this moment, so
 * nothing in it is opened through a link. Names are relative to it. A failure sets errno. */
#pragma once

#include "lib/base/buf.h"

#include <jansson.h>
#include <stdbool.h>

/* Where bawn keeps what it last passed on, beneath the state directory. */
#define AGENT_RECORDS ".copied/"

/* `agent` is the detail of a KEY_AGENT rule. The other calls take the result as `root`. */
MUST_USE int agent_directory_open(const json_t *agent);
/* Opens a regular file or a directory. O_CREAT also makes the directories above it. */
MUST_USE int agent_open(int root, const char *name, int flags);
MUST_USE bool agent_read_file(int root, const char *name, size_t limit, struct buf *out);
/* The text of a link, or NULL. The caller frees it. */
MUST_USE char *agent_read_link(int root, const char *name);
/* These two make the name afresh and rename it into place. */
MUST_USE bool agent_put_file(int root, const char *name, const struct buf *content);
MUST_USE bool agent_put_link(int root, const char *name, const char *target);
/* Removes a name with all that is beneath it. */
void agent_remove(int root, const char *name);
