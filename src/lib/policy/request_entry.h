/* The "host[:port][/glob]" strings of request rules. A rule's detail is
 *   {"path": [STRING...], "when"?, "reason"?, "unless"?: [{"path"?: [STRING...], "when"?}...]}
 * An entry that grants is read narrowly, and one that restricts is read widely. */
#pragma once

#include "lib/policy/host.h"

enum entry_sense {
    ENTRY_GRANTS,
    ENTRY_RESTRICTS,
};

/* With port 0, an entry that names a port matches too. */
bool request_entry_names_host(const char *entry, enum entry_sense sense, const struct host *host,
                              uint16_t port);
/* Whether it has no path, or one that covers every path. */
bool request_entry_is_whole_host(const char *entry);
/* `path` comes from request_path_decode(). */
bool request_entry_names_path(const char *entry, enum entry_sense sense, const char *path);
