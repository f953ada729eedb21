/* How a command ended, for a run of its own and for one that joined a named sandbox alike. */
#pragma once

#include "host/run/run.h"
#include "host/sandbox/job_control.h"

/* Sets the status, the interrupt and the failure. Returns whether the command was lost: it was
 * neither seen to end nor ended for its time. */
bool ending_take(const struct job_control *job_control, struct run_result *result);
/* Adds a sentence for each limit that has been reached, the time limit last. Returns whether memory
 * ran out. */
bool ending_explain(const struct policy *policy, const struct limits *limits, bool timed_out,
                    struct strv *reasons);

/* After a command that failed by itself: adds one line that says what the sandbox left out of its
 * view, and of the variables in `inherited`. */
void ending_name_absent(const struct policy *policy, char *const *inherited, int exit_status,
                        struct buf *summary);
