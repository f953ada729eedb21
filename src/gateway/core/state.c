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

struct event *watch_new(struct gateway *gateway, int fd, short what, event_callback_fn callback,
                        void *arg)
{
    struct event *watch = event_new(gateway->base, fd, what, callback, arg);
    if (!watch)
        _exit(EXIT_BAWN);
    return watch;
}

void watch_add(struct event *watch, int timeout_ms)
{
    struct timeval timeout = {.tv_sec = timeout_ms / 1000, .tv_usec = timeout_ms % 1000 * 1000L};
    /* If the kernel has no room for the watch, its owner learns so as a timeout. */
    if (event_add(watch, timeout_ms < 0 ? NULL : &timeout) < 0)
        event_active(watch, EV_TIMEOUT, 1);
}

void watch_free(struct event **watch)
{
    if (*watch)
        event_free(steal(*watch));
}
