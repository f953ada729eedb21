/* The leader of the command's session, which gives it a terminal, passes signals on and reports its
 * status. The other end is host/sandbox/job_control.h. */
#pragma once

#include "lib/protocol/job.h"

struct monitor {
    int channel; /* message socket to the launcher */
    int terminal;
    pid_t command;
    pid_t foreground; /* the group that had the terminal before it was taken away */
};

/* Makes the caller a session leader with every signal blocked. If the job has a terminal, puts a
 * new one in place of the host's on the standard descriptors and sends its master to the launcher.
 */
MUST_USE int monitor_open(struct monitor *monitor, int channel, const struct job_setting *setting,
                          struct error *err);

/* For the monitor's child: becomes the command. If that fails it sends MSG_FAIL and exits with
 * status 126 or 127. */
_Noreturn void job_exec(const struct monitor *monitor, const struct job *job);

/* Acts on one message from the launcher. Returns false when the launcher is gone. */
bool monitor_serve(struct monitor *monitor);

/* Reaps every child that has ended and reports a stop of the command. Returns true, with the wait
 * status, once the command has ended; the caller then sends that as MSG_STATUS. */
bool monitor_reap(const struct monitor *monitor, int *status);
