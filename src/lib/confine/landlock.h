/* The Landlock rules of the command. */
#pragma once

#include "lib/policy/policy.h"

enum {
    LANDLOCK_ABI_REFER = 2,
    LANDLOCK_ABI_SCOPES = 6,
    LANDLOCK_ABI_UNIX = 9, /* refuses pathname sockets that were made outside */
};

/* The ABI to use, or -1 with errno set. $BAWN_LANDLOCK_ABI lowers it, to 1 at the least; the guard
 * then does itself what the newer rights would have done. */
int landlock_abi(void);

/* Takes away every right to write, create, remove or rename, except to open what is in /proc and
 * the devices in /dev. With LANDLOCK_ABI_UNIX, also every socket made outside.
 *
 * With `runnable` it takes those exceptions away too, and the right to read or run anything but the
 * files at those paths. `keeps_signals` keeps them inside, from LANDLOCK_ABI_SCOPES on. */
MUST_USE int landlock_confine(const struct strv *runnable, bool keeps_signals, struct error *err);

/* Takes away only the sockets made outside that the policy does not list. Needs
 * LANDLOCK_ABI_UNIX, and like any rule it forbids mounting. */
MUST_USE int landlock_forbid_sockets(const struct policy *policy, struct error *err);
/* For the guard, which has no variables: takes over the launcher's limit, unless it is 0. */
void landlock_limit_abi(int most);
