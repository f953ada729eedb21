/* The process that records a run's changes (recorder.h). It outlives a launcher that is killed, and
 * ends when the guard has, so the record is whole either way. */
#pragma once

#include "lib/base/buf.h"
#include "lib/policy/policy.h"

/* Zero-initialise it. */
struct recording {
    pid_t process;
    int lines; /* for the summary */
};

/* Serves the guard's SERVICE_UNDO stream, which stays the caller's to close. If this fails, that
 * makes the guard refuse its writes. */
void recording_start(struct recording *recording, const struct policy *policy, const char *command,
                     int stream);

/* When the sandbox is gone. */
void recording_finish(struct recording *recording, struct buf *summary);
