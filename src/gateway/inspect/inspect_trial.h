/* Where no rule asks for it, TLS is terminated only after a handshake with the server has shown
 * that this can work. The command has no say in that: what it sent is used only to offer the server
 * the same version of HTTP. A server that fails the trial is no front for many sites. */
#pragma once

#include "gateway/core/refusal.h"
#include "gateway/core/tls.h"

enum trial_outcome {
    TRIAL_READ,      /* terminate; `server` is ready for the first request */
    TRIAL_UNREAD,    /* pass the client's own TLS on */
    TRIAL_FAILED,    /* neither is safe; `refusal` says why, and its event has been sent */
    TRIAL_UNREACHED, /* there is no connection; its event has been sent */
};

/* What the callback leaves of `server` is closed. */
struct trial_result {
    enum trial_outcome outcome;
    struct tls_server server;
    struct refusal refusal;
};

typedef void trial_done(struct conn *conn, struct trial_result *result);

/* Holds the connection until it calls `done`, once, perhaps from this call. */
void trial_start(struct conn *conn, bool offers_h2, trial_done *done);
