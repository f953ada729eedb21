/* The process that keeps a named sandbox between commands. It is an ordinary run whose command is
 * the spawner (inside/monitor/spawner.h), with this observer taking the commands that join.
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

struct named_server;

/* Takes the listener, and makes standard input the spawner's socket. */
MUST_USE struct named_server *named_server_new(int listener, uint64_t request_digest,
                                               uint64_t idle_ms, struct error *err);
const struct observer *named_server_observer(const struct named_server *named_server);
