/* The host's side of a boundary that has a guest. Towards the launcher it plays the inside of
 * host/sandbox/launch.h; towards the guest (libexec/bawn/bawn-guest) it has one byte channel, and
 * it trusts nothing that comes from there. It runs in the process that the boundary's start()
 * returned, in which every signal is blocked. */
#pragma once

#include "host/boundary/provisions.h"
#include "lib/base/loop.h"
#include "lib/mount/covers.h"
#include "lib/protocol/start.h"

#define GUEST_PROGRAM "libexec/bawn/bawn-guest"
#define SUPERVISOR_LOG_BYTES (256 << 10)

/* It must not move, and lasts as long as the supervisor's process. */
struct supervision {
    struct launch *launch;
    struct provisions provisions;
    struct guest_kind kind; /* but for the ids, which are those of the provisions */
    struct loop loop;       /* may hold watches of the boundary's */
    int channel;            /* to the guest: a Unix stream socket, or anything like one */
    /* How long the guest may say nothing, from now on; 0 is for ever. */
    int64_t patience_ms;
    int log;                   /* for the messages of the programs that it runs */
    struct covers *covers;     /* NULL where nothing can be covered during the run */
    struct watch hidden_paths; /* by which the boundary keeps them hidden */
};

/* Leaves the launcher's session, and closes every descriptor but the standard ones and those that
 * the launch inherits. Opens the log. */
MUST_USE int supervisor_detach(struct supervision *supervision, struct error *err);

/* Adds the last lines of the log to the error. */
void supervisor_quote_log(int log, struct error *err);

/* Gives the standard descriptors to the command and serves it. Returns 0 once all its output and
 * its status are delivered, the guest has written its files out and has been told to exit. Fails if
 * the guest or the launcher is lost before that. The loop must not turn afterwards. */
MUST_USE int supervise(struct supervision *supervision, struct error *err);

/* Takes a message of the job's channel while the guest is still starting, which may take long. A
 * signal that asks for the end ends this process, as if the command had died of it, unless the
 * command is to ignore it. */
void supervisor_obey_early(const struct launch *launch);
