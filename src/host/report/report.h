/* The launcher's record of a run: the event file and the closing summary. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

struct report;

/* Opens the policy's event file, if it has one. `command` ends in NULL. The policy must outlive
 * the report. */
MUST_USE int report_open(const struct policy *policy, char *const *command, struct report **report,
                         struct error *err);
void report_event(struct report *report, const json_t *event);
/* Records the end of the run and adds the closing summary, if there is one, to `summary`. */
void report_finish(struct report *report, int exit_status, struct buf *summary);
void report_free(struct report *report);
/* As report_open(), but it keeps only the summary. */
MUST_USE struct report *report_without_file(const struct policy *policy, char *const *command);
