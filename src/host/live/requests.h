/* Starts bawn-signer for each client of SERVICE_SSH_AGENT and SERVICE_REQUEST, so that the launcher
 * never waits for one, and takes its messages. */
#pragma once

#include "host/live/links.h"
#include "lib/protocol/service.h"

enum {
    MOST_SIGNERS = 32,
};

/* Zero-initialise it and set `links`. It must not move once it has served. */
struct requests {
    struct links *links;
    struct watch from_signers;
    int signers_end;
    pid_t signers[MOST_SIGNERS];
};

/* The stream stays the caller's to close. */
void requests_serve(struct requests *requests, enum service service, int stream);

/* Takes the last messages, and ends the signers. */
void requests_close(struct requests *requests);
