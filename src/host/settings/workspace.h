/* Work trees other than the workspace's own. */
#pragma once

#include "lib/base/macros.h"

/* Where the .git of a work tree leads; nothing vouches for it. The caller frees it. */
MUST_USE char *workspace_git_directory(const char *root);
