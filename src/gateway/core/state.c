#include "gateway/core/state.h"

#include "gateway/core/route.h"
#include "lib/base/mem.h"
#include "lib/protocol/policy_codec.h"

int rules_load(struct cursor *bytes, struct rules **rules, struct error *err)
{
    struct rules *loaded = xcalloc(1, sizeof *loaded);
    loaded->holders = 1;
    if (policy_read(bytes, &loaded->policy, err) < 0 ||
        routes_load(&loaded->policy, environ, &loaded->routes, err) < 0) {
        rules_release(loaded);
        return -1;
    }
    *rules = loaded;
    return 0;
}

struct rules *rules_hold(struct rules *rules)
{
    rules->holders++;
    return rules;
}

void rules_release(struct rules *rules)
{
    if (!rules || --rules->holders > 0)
        return;
    routes_free(rules->routes);
    policy_free(&rules->policy);
    free(rules);
}

static void on_event(int fd, short what, void *arg)
{
    (void)fd;
    struct event_watch *watch = arg;
    watch->timed_out = what & EV_TIMEOUT;
    watch->ready(watch->arg);
}

void watch_start(struct event_watch *watch, struct gateway *gateway, int fd, short what,
                 void (*ready)(void *arg), void *arg)
{
    watch_stop(watch);
    *watch = (struct event_watch){event_new(gateway->base, fd, what, on_event, watch), ready, arg,
                                  false};
    if (!watch->event)
        _exit(EXIT_BAWN);
    watch_add(watch, NO_TIMEOUT);
}

void timer_start(struct event_watch *watch, struct gateway *gateway, int timeout_ms,
                 void (*ready)(void *arg), void *arg)
{
    watch_start(watch, gateway, -1, 0, ready, arg);
    watch_add(watch, timeout_ms);
}

void watch_add(struct event_watch *watch, int timeout_ms)
{
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000L};
    /* If the kernel has no room for the watch, its owner learns so as a timeout. */
    if (timeout_ms == AT_ONCE || event_add(watch->event, timeout_ms < 0 ? NULL : &timeout) < 0)
        event_active(watch->event, EV_TIMEOUT, 1);
}

void watch_stop(struct event_watch *watch)
{
    if (watch->event)
        event_free(watch->event);
    *watch = (struct event_watch){0};
}
