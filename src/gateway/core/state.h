/* What every connection of the gateway shares. All of it belongs to the thread of the event loop.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/policy/policy.h"

#include <event2/event.h>
#include <sys/queue.h>

/* One version of the policy. A reload makes a new one; a connection keeps the one it holds. */
struct rules {
    unsigned holders;
    struct policy policy;
    struct routes *routes; /* upstream proxies */
};

struct counters {
    uint64_t connections; /* all that were taken on */
    uint64_t refusals;
    uint64_t failures;
    uint64_t requests;   /* HTTP requests that were read */
    uint64_t bytes_up;   /* from clients, in tunnels */
    uint64_t bytes_down; /* to clients, in tunnels */
    uint64_t reloads;
    uint64_t events_lost;
};

struct gateway {
    struct event_base *base;
    struct rules *rules;         /* the newest */
    struct secrets *secrets;     /* may be replaced by a reload: do not keep it across callbacks */
    struct inspector *inspector; /* inspect.c's own state; NULL until it needs one */
    struct decider *decider;     /* only under `srt proxy` */
    struct counters counters;
    struct ca *ca; /* NULL unless the first rules can terminate TLS */
    LIST_HEAD(, conn) connections;
    LIST_HEAD(, probe) probes;
    _Atomic size_t record_lookups;
    size_t open_connections;
    size_t most_connections;
    /* Each of these belongs to the file of its name. */
    struct outbox *outbox;
    struct resolver *resolver;
    struct asks *asks;
    struct pipes *pipes;
    struct service *service; /* NULL unless it is a standalone proxy */
};

/* Reads the result of policy_write(). The new rules have one holder. */
MUST_USE int rules_load(struct cursor *bytes, struct rules **rules, struct error *err);
/* Returns `rules`. */
struct rules *rules_hold(struct rules *rules);
/* Takes NULL too. */
void rules_release(struct rules *rules);

/* libevent's constructor, ending the process like xmalloc() when memory is short. */
struct event *watch_new(struct gateway *gateway, int fd, short what, event_callback_fn callback,
                        void *arg);
/* event_add() with a timeout in milliseconds, or none for a negative one. */
void watch_add(struct event *watch, int timeout_ms);
/* Frees *watch if there is one, and sets it to NULL. */
void watch_free(struct event **watch);
