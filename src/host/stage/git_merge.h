/* Has git bring the stage's refs and index into a repository that the user has used meanwhile. */
#pragma once

#include "host/stage/apply.h"
#include "host/stage/scan.h"
#include "host/undo/recorder.h"

/* Call it once the objects have been applied, with the changes as they were before. It can be
 * repeated after a kill. What has arrived leaves the stage; a failure is a refusal. */
void git_merge_all(const struct store *store, const struct changes *changes,
                   const struct apply_request *request, struct recorder *recorder,
                   struct steps_outcome *outcome);
