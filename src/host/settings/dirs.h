/* bawn's own directories, by $HOME and the XDG variables. Nothing here creates one or resolves a
 * link. The caller frees the results. */
#pragma once

#include "lib/base/macros.h"

#include <stdbool.h>

/* $HOME, else the user's entry in /etc/passwd, else /nonexistent. */
MUST_USE char *settings_home(void);
/* ~/.config/bawn/RELATIVE; `relative` may be "". */
MUST_USE char *settings_config_path(const char *relative);
/* ~/.local/state/bawn/RELATIVE. No sandbox can write there. */
MUST_USE char *settings_state_path(const char *relative);
/* In the state: what is kept of runs, which no sandbox can read either. */
#define RUNS_NAME "runs"
/* The store of host/undo/store.h. It is in /tmp where the state cannot be written. */
MUST_USE char *settings_undo_path(void);
/* ~/.cache/bawn/RELATIVE. "tools" is protected. */
MUST_USE char *settings_cache_path(const char *relative);
/* A file name that stands for a workspace's real path: its last component and a digest. */
MUST_USE char *settings_workspace_id(const char *workspace);

/* $VARIABLE, cleaned, if it is an absolute path; else NULL. */
MUST_USE char *path_from(const char *variable);
/* The same, with ~/FALLBACK in place of NULL. */
MUST_USE char *directory_from(const char *variable, const char *fallback);
/* Whether what only saves time may be kept at this path. Under sudo, root's files in the user's
 * state would stop the user's own runs. */
bool settings_may_keep(const char *path);
