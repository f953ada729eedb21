/* Plays the launcher towards inside/monitor/pid1.h, and passes everything to and from the
 * supervisor. */
#pragma once

#include "lib/protocol/start.h"
#include "lib/protocol/tunnel.h"

#include <pthread.h>

/* Zero-initialise it. It must not move. */
struct relay {
    struct start start;

    struct loop loop;
    struct tunnel tunnel;
    struct watch control;
    struct watch channel;
    struct watch streams;
    struct watch pulse;
    uint32_t next_lane;
    pthread_t thread;
    bool started;
    bool ended;
};

/* Greets the supervisor and waits for `start`. Every signal must be blocked. */
MUST_USE int relay_greet(struct relay *relay, int input, int output, struct error *err);
/* Replaces the standard descriptors, fills in the sockets of the start, and starts a thread that
 * ends the process when the supervisor says so or is gone. */
MUST_USE int relay_begin(struct relay *relay, struct error *err);
/* For a failure before relay_begin() has succeeded. */
_Noreturn void relay_fail(struct relay *relay, const struct error *err);
/* After the last message: leaves the rest to the thread. */
_Noreturn void relay_finish(struct relay *relay);
