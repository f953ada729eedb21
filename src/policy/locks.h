/* The locks of the managed settings, each of which keeps every other layer from some keys. */
#pragma once

#include "policy/policy.h"

/* Whether the key is a lock, or another one that counts only in managed settings. */
bool key_is_managed_only(enum key key);
/* False, too, where `lock` is no lock. */
bool lock_covers(enum key lock, enum key key);
