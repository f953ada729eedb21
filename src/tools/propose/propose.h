/* Settings that suit a project, as commented JSON. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* `defaults` is from partial_hide_dotenv(), and has a workspace. No settings are read, so the
 * proposal stands by itself. What the user still has to do is added to `advice`, and is in the
 * comments too. */
void propose_settings(const struct policy *defaults, struct buf *text, struct strv *advice);
