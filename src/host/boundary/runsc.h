/* What holds for runsc whether bawn or an engine runs it. */
#pragma once

#include "lib/protocol/start.h"

/* The program's path, which the caller frees, or NULL. The policy may be NULL. */
MUST_USE char *runsc_find(const struct policy *policy, struct error *err);
/* The guest of this user. */
struct guest_kind runsc_guest(uid_t uid, gid_t gid);
/* What that guest needs, in gVisor's kernel only, until it starts the command; ends in NULL. */
extern const char *const runsc_capabilities[];
