/* Giving up what init has and the command must not. */
#pragma once

#include "base/error.h"

/* Drops every capability for good, so that uid 0 regains none at exec, and sets no_new_privs. */
MUST_USE int privilege_drop(struct error *err);

/* Its two halves. The second is enough for a thread that runs no program. */
MUST_USE int privilege_drop_bounding(struct error *err);
MUST_USE int privilege_drop_held(struct error *err);
