#include "gateway/core/dial.h"

#include "gateway/core/bridge.h"
#include "gateway/core/race.h"
#include "gateway/core/resolver.h"
#include "gateway/core/route.h"
#include "gateway/core/sock.h"
#include "gateway/core/via.h"
#include "lib/base/mem.h"

#include <poll.h>
#include <string.h>

struct dial {
    struct conn *conn;
    struct rules *rules; /* held, for `route` */
    const struct route *route;
    enum dial_use use;
    bool to_host_port;
    int fd;
    int code; /* from connect() */
    struct event *timer;
    /* The steps, of which at most one is under way. */
    struct lookup *lookup;
    struct race *race;
    struct bridge *bridge;
    struct via *via;
    dial_done *done;
    void *arg;
};

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    lookup_cancel(dial->lookup);
    race_cancel(dial->race);
    bridge_cancel(dial->bridge);
    via_cancel(dial->via);
    watch_free(&dial->timer);
    close_fd(&dial->fd);
    rules_release(dial->rules);
    dial->conn->dials--;
    free(dial);
}

static void finish(struct dial *dial, const struct dialled *result)
{
    struct rules *rules = rules_hold(dial->rules);
    dial_done *done = dial->done;
    void *arg = dial->arg;
    dial_cancel(dial);
    done(arg, result);
    rules_release(rules);
}

static void succeed(struct dial *dial)
{
    finish(dial, &(struct dialled){.fd = steal_fd(&dial->fd)});
}

/* The reason is "WHAT: WHY", and names the upstream proxy if there is one. */
static void give_up(struct dial *dial, enum refusal_kind kind, const char *what, const char *why)
{
    autobuf struct buf reason = {0};
    if (dial->route)
        buf_printf(&reason, "upstream proxy %s: ", dial->route->label);
    buf_printf(&reason, "%s%s%s", what, why ? ": " : "", why ? why : "");
    struct dialled result = {.fd = -1, .code = kind == REFUSAL_TIMEOUT ? ETIMEDOUT : dial->code};
    refusal_fail_conn(dial->conn, &result.refusal, kind, reason.data);
    finish(dial, &result);
}

static void deny(struct dial *dial, const struct verdict *verdict)
{
    struct dialled result = {.fd = -1, .code = EACCES};
    refusal_deny_conn(dial->conn, &result.refusal, REFUSAL_RULE, verdict);
    finish(dial, &result);
}

static void on_tunnel(void *arg, const char *problem)
{
    struct dial *dial = arg;
    dial->via = NULL;
    if (problem)
        give_up(dial, REFUSAL_UPSTREAM, problem, NULL);
    else
        succeed(dial);
}

/* Plain HTTP goes to an HTTP proxy as it is, because many allow CONNECT only to port 443. */
static void speak_to_proxy(struct dial *dial)
{
    const struct route *route = dial->route;
    if (dial->use == DIAL_PLAIN_HTTP && route->kind != ROUTE_SOCKS)
        finish(dial, &(struct dialled){.fd = steal_fd(&dial->fd),
                                       .absolute_form = true,
                                       .proxy_authorization = route->authorization});
    else
        dial->via = via_start(dial->conn, route, dial->fd, on_tunnel, dial);
}

static void on_bridged(void *arg, int fd, const char *problem)
{
    struct dial *dial = arg;
    dial->bridge = NULL;
    dial->fd = fd;
    if (fd < 0)
        give_up(dial, REFUSAL_UPSTREAM, "TLS failed", problem);
    else
        speak_to_proxy(dial);
}

static void on_connected(void *arg, int fd, int code)
{
    struct dial *dial = arg;
    dial->race = NULL;
    dial->fd = fd;
    dial->code = code;
    if (fd < 0)
        give_up(dial, code == EMFILE || code == ENFILE ? REFUSAL_BUSY : REFUSAL_UPSTREAM,
                "cannot connect", strerror(code));
    else if (!dial->route)
        succeed(dial);
    else if (dial->route->kind == ROUTE_HTTPS)
        dial->bridge = bridge_start(dial->conn->gateway, steal_fd(&dial->fd), &dial->route->host,
                                    on_bridged, dial);
    else
        speak_to_proxy(dial);
}

static void on_resolved(void *arg, const struct addresses *found)
{
    struct dial *dial = arg;
    struct conn *conn = dial->conn;
    dial->lookup = NULL;
    if (found->count == 0) {
        give_up(dial, REFUSAL_UPSTREAM, "cannot resolve the name", found->problem);
        return;
    }
    struct addresses usable;
    usable.count = 0;
    struct verdict verdict = {.outcome = OUTCOME_ALLOW};
    for (const struct address *each = found->items; each < found->items + found->count; each++) {
        if (!dial->route && !dial->to_host_port)
            verdict = verdict_address(&dial->rules->policy, &conn->host, conn->port, &each->host,
                                      each->own);
        if (verdict_allows(&verdict))
            usable.items[usable.count++] = *each;
    }
    if (usable.count == 0)
        deny(dial, &verdict);
    else
        dial->race = race_start(conn->gateway, &usable,
                                dial->route ? dial->route->port : conn->port, on_connected, dial);
}

static void on_timeout(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct dial *dial = arg;
    give_up(dial, REFUSAL_TIMEOUT, dial->lookup ? "cannot resolve the name" : "cannot connect",
            "timed out");
}

static void reach_proxy(struct dial *dial)
{
    struct conn *conn = dial->conn;
    /* The proxy resolves a name, but an address can be judged here. */
    struct verdict verdict = {.outcome = OUTCOME_ALLOW};
    if (conn->host.kind != HOST_NAME)
        verdict =
            verdict_address(&dial->rules->policy, &conn->host, conn->port, &conn->host, false);
    if (!verdict_allows(&verdict)) {
        deny(dial, &verdict);
    } else if (dial->route->socket_path) {
        int fd = sock_connect_unix(dial->route->socket_path);
        on_connected(dial, fd, errno);
    } else {
        dial->lookup = lookup_start(conn->gateway, &dial->route->host, on_resolved, dial);
    }
}

/* A spare that has anything to read was closed by its server, or is not waiting for a request. */
static bool take_spare(struct dial *dial)
{
    autoclose int spare = steal_fd(&dial->conn->spare);
    if (spare < 0 || poll(&(struct pollfd){.fd = spare, .events = POLLIN}, 1, 0) != 0)
        return false;
    dial->fd = steal_fd(&spare);
    return true;
}

static void on_begin(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct dial *dial = arg;
    struct conn *conn = dial->conn;
    if (take_spare(dial)) {
        succeed(dial);
        return;
    }
    watch_free(&dial->timer);
    dial->timer = watch_new(conn->gateway, -1, 0, on_timeout, dial);
    watch_add(dial->timer, DIAL_TIMEOUT_MS);
    if (!dial->to_host_port)
        dial->route =
            route_for(dial->rules->routes, &conn->host, conn->port, dial->use == DIAL_PLAIN_HTTP);
    if (dial->route)
        reach_proxy(dial);
    else
        dial->lookup = lookup_start(conn->gateway, &conn->host, on_resolved, dial);
}

struct dial *dial_start(struct conn *conn, enum dial_use use, dial_done *done, void *arg)
{
    struct dial *dial = xmalloc(sizeof *dial);
    *dial = (struct dial){
        .conn = conn, .use = use, .fd = -1, .code = EHOSTUNREACH, .done = done, .arg = arg};
    dial->rules = rules_hold(conn->rules);
    dial->timer = watch_new(conn->gateway, -1, 0, on_begin, dial);
    event_active(dial->timer, EV_TIMEOUT, 1);
    conn->dials++;
    return dial;
}

struct dial *dial_host_port(struct conn *conn, dial_done *done, void *arg)
{
    struct dial *dial = dial_start(conn, DIAL_TUNNEL, done, arg);
    dial->to_host_port = true;
    return dial;
}
