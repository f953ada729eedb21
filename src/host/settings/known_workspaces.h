/* Which workspace each id in bawn's state stands for: STATE/runs/workspaces/ID is a link to it. */
#pragma once

#include "lib/base/macros.h"

#include <jansson.h>
#include <time.h>

void known_workspaces_add(const char *workspace);

/* An object of the paths that no longer exist, by id. One on a disk that may only be unmounted is
 * not among them. */
MUST_USE json_t *known_workspaces_gone(void);

time_t known_workspaces_last_run(const char *id);

void known_workspaces_forget(json_t *gone);
