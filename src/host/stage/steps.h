/* Does or undoes all the steps of a journal. */
#pragma once

#include "host/git/versions.h"
#include "host/stage/holding.h"
#include "host/stage/outcome.h"
#include "host/undo/recorder.h"

/* A step that is refused is no failure, but nothing of its group is left done. `resumed` says that
 * an earlier process may have done some of the steps. */
MUST_USE int steps_do(const struct journal *journal, const struct holding *holding,
                      struct git_versions *versions, struct recorder *recorder, bool resumed,
                      const struct progress *progress, struct steps_outcome *outcome,
                      struct error *err);
MUST_USE int steps_undo(const struct journal *journal, const struct holding *holding,
                        const struct progress *progress, struct steps_outcome *outcome,
                        struct error *err);
