/* Works out the layout of the closed view: the system's directories, the workspace's own home, what
 * the rules name, and what is placed for the user's tools. */
#pragma once

#include "host/home/placements.h"

/* In the state directory: one store for each repository, which has the home under OWN_HOME_NAME. */
#define HOMES_NAME "homes"
#define OWN_HOME_NAME "home"
#define LINKED_CACHES_NAME "linked" /* beside it: the caches of the landlock boundary */

#define ORIGIN_SEARCH_PATH "directory on PATH"

struct loader;

/* While loading: names the store, which closes the view. Everything is absent until it is filled.
 */
void closed_view_begin(struct loader *loader);

/* Fills policy->layout from what exists now, and changes nothing on disk. It does nothing for the
 * open view. `command` is the command's first word, or NULL. */
MUST_USE int closed_view_settle(struct policy *policy, const char *command, struct error *err);
/* The same for a closed view, and it gives the placements too. */
MUST_USE int closed_view_fill(struct policy *policy, const char *command,
                              struct placements *placements, struct error *err);

/* Whether a write grant makes the real home the command's, so that the workspace has none. */
bool closed_view_grants_home(const struct policy *policy);
