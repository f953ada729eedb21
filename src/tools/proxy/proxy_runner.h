/* Runs the gateway as a standalone proxy: starts it, tells it what to serve, and takes its events.
 */
#pragma once

#include "host/sandbox/gateway.h"
#include "tools/proxy/client_files.h"

/* Zero-initialise it and set the first two fields. */
struct proxy_runner {
    void (*on_event)(void *owner, const json_t *event);
    void *owner;
    struct gateway_process process;
    int streams; /* never written; closing it asks the gateway to finish */
    int signals;
};

enum proxy_runner_news {
    PROXY_RUNNER_RELOAD, /* SIGHUP */
    PROXY_RUNNER_STOP,   /* SIGTERM, SIGINT, or the end of the stop socket */
    PROXY_RUNNER_QUIET,  /* the time has passed */
    PROXY_RUNNER_LOST,   /* the gateway has ended */
};

/* `files` receives what the gateway provides. It and `token` may be NULL. From here on the three
 * signals are held for proxy_runner_wait(). Call proxy_runner_stop() even after a failure. */
MUST_USE int proxy_runner_start(struct proxy_runner *runner, const struct policy *policy,
                                const char *token, struct client_files *files, struct error *err);
/* Sends a MSG_LISTEN, taking `order`, and waits for the answer. The descriptors stay the caller's.
 */
MUST_USE int proxy_runner_order(struct proxy_runner *runner, json_t *order, const int *fds,
                                size_t fd_count, struct error *err);
/* On failure the gateway keeps the policy that it had. */
MUST_USE int proxy_runner_replace_policy(struct proxy_runner *runner, const struct policy *policy,
                                         struct error *err);
/* Takes events until there is news. `stop_socket` is a descriptor whose end means stop, or -1.
 * `until` is a time of now_ms(), or 0 for none. */
enum proxy_runner_news proxy_runner_wait(struct proxy_runner *runner, int stop_socket,
                                         int64_t until);
/* Lets the gateway deliver what clients have sent, takes its last events and reaps it. */
void proxy_runner_stop(struct proxy_runner *runner);
