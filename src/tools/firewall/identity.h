/* The user and group ID of the gateway. The rules let whatever runs under it out, so nothing else
 * may be able to. */
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

/* Checks the number in `named`, or for NULL finds one: it exists in this user namespace, and
 * belongs to no account, no subordinate range and no process but `ending`. */
MUST_USE int identity_choose(const char *named, pid_t ending, uid_t *id, struct error *err);
