/* The workspace's own home on disk. Its store, in bawn's state, holds:
 *
 *     home/     what the command finds at $HOME
 *     points    the names that bawn made in it to mount on, each ended by a NUL
 *     copies    the record of placements_refresh()
 *
 * Sandboxes write in the home, perhaps at this moment, so no link in it is followed. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* Settles the layout, and makes what it needs in the store. Where bawn's state cannot be written,
 * the store moves to /tmp for this run. From here until it ends, the process holds a shared lock on
 * the store. It does nothing for the open view, and may add warnings. */
MUST_USE int own_home_prepare(struct policy *policy, const char *command, struct error *err);

/* After the run: moves what the command made at a granted path in the home, which the host lacked,
 * to the real home, and removes a store that was only for this run. */
void own_home_finish(const struct policy *policy, struct buf *summary);
