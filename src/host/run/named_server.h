/* The process that keeps a named sandbox between commands. It is an ordinary run whose command is
 * the spawner (inside/monitor/spawner.h), with an observer taking the commands that join.
 *
 * A joining process receives MSG_WELCOME (struct named_server_welcome) and sends MSG_JOB. When its
 * command has ended it sends MSG_STATUS (struct named_server_job_end), and receives the summary as
 * MSG_SUMMARY. */
#pragma once

#include "host/run/run.h"

struct named_server_welcome {
    uint64_t timeout_ms;
    uint64_t request_digest; /* of the options that the sandbox was started with */
};

struct named_server_job_end {
    int exit_status;
    uint64_t idle_ms; /* how long the sandbox lasts once no command runs in it */
    bool timed_out;
};

/* Takes the listener, makes standard input the spawner's socket, and runs the sandbox to its end.
 * Returns the exit status, or -1 if it could not begin. */
MUST_USE int named_server_run(const struct settings_request *settings, int listener,
                              uint64_t request_digest, uint64_t idle_ms, struct error *err);
