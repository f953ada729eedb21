/* Keeps a repository's refs and index around a change that git makes, which tells nobody
 * beforehand. */
#pragma once

#include "host/undo/recorder.h"
#include "lib/base/strv.h"

/* Before the change. Adds the paths that exist to `present`. Returns an errno or 0. */
MUST_USE int git_state_keep(struct recorder *recorder, const char *git_dir, struct strv *present);
/* After it: records the paths that are new. */
void git_state_note_new(struct recorder *recorder, const char *git_dir, const struct strv *present);
