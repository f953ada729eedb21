/* The process that keeps a named sandbox between commands. It is an ordinary run whose command is
 * the spawner (sandbox/spawner.h), with this observer taking the commands that join.
 *
 * A joining process receives MSG_READY (struct keeper_welcome) and sends MSG_JOB. When its command
 * has ended it sends MSG_STATUS (struct keeper_farewell), and receives the summary as MSG_READY. */
#pragma once

#include "run/run.h"

struct keeper_welcome {
    uint64_t timeout_ms;
    uint64_t request_digest; /* of the options that the sandbox was started with */
};

struct keeper_farewell {
    int exit_status;
    uint64_t idle_ms; /* how long the sandbox lasts once no command runs in it */
    bool timed_out;
};

struct keeper;

/* Takes the listener, and makes standard input the spawner's socket. */
MUST_USE struct keeper *keeper_new(int listener, uint64_t request_digest, uint64_t idle_ms,
                                   struct error *err);
/* The run to start, but for its policy and limits. It borrows from the keeper. */
struct run keeper_run(struct keeper *keeper);
