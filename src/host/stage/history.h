/* What a stage has done to the history of each repository in it. */
#pragma once

#include "host/stage/scan.h"
#include "lib/policy/policy.h"

#include <jansson.h>

enum {
    HISTORY_MOST_COMMITS = 1000
};

/* An array with one object for each git directory at or beneath `paths` whose refs an apply would
 * change:
 *
 *     path       of the git directory, as change_name() would give it
 *     refs       [{name, old, new}], with null for a ref that is absent
 *     commits    what only the stage's refs reach, newest first: [{id, author, subject, files}]
 *     dropped    what only the workspace's refs reach
 *     error      why the last two are empty, if they could not be listed
 */
MUST_USE json_t *history_describe(const struct policy *policy, const struct store *store,
                                  const struct changes *changes, const struct strv *paths);
