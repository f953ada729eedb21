/* Runs the gateway as a standalone proxy: starts it, tells it what to serve, and takes its events.
 */
#pragma once

#include "proxy/handout.h"
#include "sandbox/gateway.h"

/* Zero-initialise it and set the first three fields. */
struct keeper {
    void (*on_event)(void *owner, const json_t *event);
    void *owner;
    struct handout *handout; /* receives what the gateway provides; may be NULL */
    struct gateway_process process;
    int streams; /* never written; closing it asks the gateway to finish */
    int signals;
};

enum keeper_news {
    KEEPER_RELOAD, /* SIGHUP */
    KEEPER_STOP,   /* SIGTERM, SIGINT, or the end of the lifeline */
    KEEPER_QUIET,  /* the time has passed */
    KEEPER_LOST,   /* the gateway has ended */
};

/* `token` may be NULL. From here on the three signals are held for keeper_wait(). Call
 * keeper_stop() even after a failure. */
MUST_USE int keeper_start(struct keeper *keeper, const struct policy *policy, const char *token,
                          struct error *err);
/* Sends a MSG_LISTEN, taking `order`, and waits for the answer. The descriptors stay the caller's.
 */
MUST_USE int keeper_order(struct keeper *keeper, json_t *order, const int *fds, size_t fd_count,
                          struct error *err);
/* On failure the gateway keeps the policy that it had. */
MUST_USE int keeper_replace_policy(struct keeper *keeper, const struct policy *policy,
                                   struct error *err);
/* Takes events until there is news. `lifeline` is a descriptor whose end means stop, or -1.
 * `until` is a time of now_ms(), or 0 for none. */
enum keeper_news keeper_wait(struct keeper *keeper, int lifeline, int64_t until);
/* Lets the gateway deliver what clients have sent, takes its last events and reaps it. */
void keeper_stop(struct keeper *keeper);
