/* Giving up what init has and the command must not. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Drops every capability for good, so that uid 0 regains none at exec, and sets no_new_privs. */
MUST_USE int privilege_drop(struct error *err);

/* Its two halves. The second is enough for a thread that runs no program. */
MUST_USE int privilege_drop_bounding(struct error *err);
MUST_USE int privilege_drop_held(struct error *err);

/* Leaves this thread no capability but CAP_SYS_PTRACE. Returns -1 with errno set. */
MUST_USE int privilege_keep_ptrace(bool in_effect);

/* Lets the caller keep these capabilities, a bit for each, across its next exec. Root also gets
 * those of the bounding set. */
MUST_USE int privilege_pass_on(uint64_t wanted, struct error *err);
