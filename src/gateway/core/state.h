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

/* A wait for a descriptor or for a time. Zero-initialise it, and stop it before its descriptor is
 * closed or its memory freed. */
struct event_watch {
    struct event *event; /* NULL while it is stopped */
    void (*ready)(void *arg);
    void *arg;
    bool timed_out; /* that is why `ready` was last called */
};

/* A few pipes for splice(2), lent to whichever tunnels have bytes in flight. They are few because
 * the kernel counts their size against a quota that all of the user's programs share. */
struct pipes {
    struct pipe {
        int ends[2];
    } idle[2];
    size_t idle_count;
    size_t count;
};

struct gateway {
    struct event_base *base;
    struct rules *rules;         /* the newest */
    struct secrets *secrets;     /* never NULL once the first rules are loaded */
    struct inspector *inspector; /* what inspected connections share */
    struct decider *decider;     /* only under `srt proxy` */
    struct counters counters;
    struct ca *ca; /* NULL unless the first rules can terminate TLS */
    LIST_HEAD(, conn) connections;
    LIST_HEAD(, probe) probes;
    LIST_HEAD(, ask) asks; /* questions that wait for the user */
    size_t ask_count;
    json_int_t last_ask_id;
    struct pipes pipes;
    _Atomic size_t record_lookups;
    size_t open_connections;
    size_t most_connections;
    /* Each of these belongs to the file of its name. */
    struct event_watch control;
    struct outbox *outbox;
    struct resolver *resolver;
    struct tls *tls;
    struct service *service; /* NULL unless it is a standalone proxy */
};

/* Reads the result of policy_write(). The new rules have one holder. */
MUST_USE int rules_load(struct cursor *bytes, struct rules **rules, struct error *err);
/* Returns `rules`. */
struct rules *rules_hold(struct rules *rules);
/* Takes NULL too. */
void rules_release(struct rules *rules);

/* Timeouts other than a number of milliseconds. */
enum {
    NO_TIMEOUT = -1,
    AT_ONCE = -2, /* in this turn of the loop, whereas 0 lets other descriptors go first */
};

/* These replace what the watch waited for. `what` has libevent's flags. */
void watch_start(struct event_watch *watch, struct gateway *gateway, int fd, short what,
                 void (*ready)(void *arg), void *arg);
void timer_start(struct event_watch *watch, struct gateway *gateway, int timeout_ms,
                 void (*ready)(void *arg), void *arg);
/* Has a watch that was started wait once more, or with another timeout. */
void watch_add(struct event_watch *watch, int timeout_ms);
void watch_stop(struct event_watch *watch);
