/* Where this installation is. Its parts are found from the running executable, so the tree can be
 * moved and no variable can redirect them. The caller frees the results. */
#pragma once

#include "lib/base/macros.h"

/* The real path of the running executable. */
MUST_USE char *self_executable(void);
/* PREFIX/relative, such as "libexec/bawn/bawn-gateway" or "share/bawn/profiles". */
MUST_USE char *self_path(const char *relative);
/* The program that users start. */
MUST_USE char *self_launcher(void);
