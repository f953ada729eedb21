/* What bawn remembers of a workspace's secret files, in hidden/ of its state:
 *
 *     ID.v1      the files that were withheld: paths from the workspace, each followed by a NUL
 *     ID.own.v1  what sandboxes wrote under such names: "SIZE SHA-256" on each line
 *     ID.scan    the cache of host/secret_files/scan.h; ID.git.scan for a shared git directory
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/policy/policy.h"

/* `ending` is one of those above. The caller frees the result. */
MUST_USE char *secret_record_path(const char *workspace, const char *ending);

/* Adds absolute paths to a set. */
void withheld_record_read(const char *workspace, json_t *paths);
/* Records that these were withheld, because a sandbox can add them to git's index. It passes over
 * git's configs. A shared git directory has a record of its own, as if it were a workspace. */
MUST_USE int withheld_record_add(const struct policy *policy, const struct strv *paths,
                                 struct error *err);
void withheld_record_forget(const struct policy *policy, const char *path);

/* A file is a sandbox's own by its name and content, so it stays so wherever it is moved, and only
 * until the user changes it. `record` starts zeroed and is read at the first call. */
bool own_record_holds(const char *workspace, struct buf *record, const char *real);
void own_record_add(const char *workspace, const char *real);
