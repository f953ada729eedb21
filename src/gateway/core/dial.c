#include "gateway/core/dial.h"

#include "gateway/core/bridge.h"
#include "gateway/core/resolver.h"
#include "gateway/core/route.h"
#include "gateway/core/sock.h"
#include "gateway/core/tls.h"
#include "gateway/core/via.h"
#include "lib/base/mem.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

/* One of the addresses. The first that answers is used. */
struct attempt {
    struct dial *dial;
    struct host host;
    bool begun;
    int fd;
    struct event_watch connected;
};

struct dial {
    struct conn *conn;
    struct rules *rules; /* held, for `route` */
    const struct route *route;
    enum dial_use use;
    int fd;
    int code; /* the errno of connect() that tells most */
    struct event_watch deadline;
    struct event_watch step; /* waits for the next step, whichever that is */
    struct lookup lookup;
    struct attempt *attempts;
    size_t attempt_count, running;
    enum host_kind last_family;
    SSL *proxy_tls;
    struct via via;
    dial_done *done;
    void *arg;
};

static void attempt_stop(struct attempt *attempt)
{
    watch_stop(&attempt->connected);
    close_fd(&attempt->fd);
}

static void stop_attempts(struct dial *dial)
{
    watch_stop(&dial->step);
    while (dial->attempt_count > 0)
        attempt_stop(&dial->attempts[--dial->attempt_count]);
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    lookup_end(&dial->lookup);
    stop_attempts(dial);
    watch_stop(&dial->deadline);
    tls_abandon(&dial->proxy_tls);
    close_fd(&dial->fd);
    buf_free(&dial->via.out);
    buf_free(&dial->via.in);
    rules_release(dial->rules);
    dial->conn->dials--;
    free(dial->attempts);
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
    finish(dial, &(struct dialled){.fd = -1,
                                   .refusal = refusal_fail_conn(dial->conn, kind, reason.data),
                                   .code = kind == REFUSAL_TIMEOUT ? ETIMEDOUT : dial->code});
}

static void deny(struct dial *dial, const struct verdict *verdict)
{
    struct refusal refusal = refusal_deny_conn(dial->conn, REFUSAL_RULE, verdict);
    finish(dial, &(struct dialled){.fd = -1, .refusal = refusal, .code = EACCES});
}

static void ask_for_tunnel(void *arg)
{
    struct dial *dial = arg;
    short awaited = via_step(&dial->via, dial->fd);
    if (awaited)
        watch_start(&dial->step, dial->conn->gateway, dial->fd, awaited, ask_for_tunnel, dial);
    else if (dial->via.problem[0])
        give_up(dial, REFUSAL_UPSTREAM, dial->via.problem, NULL);
    else
        succeed(dial);
}

/* Plain HTTP goes to an HTTP proxy as it is, because many allow CONNECT only to port 443. */
static void speak_to_proxy(struct dial *dial)
{
    if (dial->use == DIAL_PLAIN_HTTP && dial->route->kind != ROUTE_SOCKS) {
        finish(dial, &(struct dialled){.fd = steal_fd(&dial->fd),
                                       .absolute_form = true,
                                       .proxy_authorization = dial->route->authorization});
    } else {
        via_begin(&dial->via, dial->conn, dial->route);
        ask_for_tunnel(dial);
    }
}

static void shake_hands_with_proxy(void *arg)
{
    struct dial *dial = arg;
    const char *problem = NULL;
    int plain = bridge_connect(dial->conn->gateway, &dial->fd, &dial->proxy_tls, &problem);
    if (plain >= 0) {
        dial->fd = plain;
        speak_to_proxy(dial);
    } else if (problem) {
        give_up(dial, REFUSAL_UPSTREAM, "TLS failed", problem);
    }
}

/* `fd` is -1 if dial->code says why there is none. */
static void on_connected(struct dial *dial, int fd)
{
    struct gateway *gateway = dial->conn->gateway;
    stop_attempts(dial);
    dial->fd = fd;
    if (fd < 0) {
        bool busy = dial->code == EMFILE || dial->code == ENFILE;
        give_up(dial, busy ? REFUSAL_BUSY : REFUSAL_UPSTREAM, "cannot connect",
                strerror(dial->code));
    } else if (!dial->route) {
        succeed(dial);
    } else if (dial->route->kind == ROUTE_HTTPS) {
        dial->proxy_tls = tls_new_client(gateway->tls, &dial->route->host, fd);
        if (dial->proxy_tls)
            watch_start(&dial->step, gateway, fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST,
                        shake_hands_with_proxy, dial);
        else
            give_up(dial, REFUSAL_UPSTREAM, "TLS failed", "OpenSSL cannot be set up");
    } else {
        speak_to_proxy(dial);
    }
}

/* That a machine has no route for one family says least about why a host cannot be reached. */
static void attempt_fail(struct attempt *attempt, int code)
{
    int known = attempt->dial->code;
    if (known == 0 || known == ENETUNREACH || known == EAFNOSUPPORT || known == EADDRNOTAVAIL)
        attempt->dial->code = code;
    attempt_stop(attempt);
}

/* The client's own keep-alive probes end at the gateway, so it sends some in their place: they hold
 * a NAT's mapping through a long silence, and find a peer that has vanished. */
static void keep_alive(int fd)
{
    (void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    (void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEP_ALIVE_SECONDS}, sizeof(int));
}

static void try_next_address(void *arg);

static void on_attempt_end(void *arg)
{
    struct attempt *attempt = arg;
    struct dial *dial = attempt->dial;
    int code = ENOMEM;
    if (!attempt->connected.timed_out)
        (void)getsockopt(attempt->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    /* After a reset the peer did answer, and what it said first can still be read. */
    if (code == 0 || code == ECONNRESET || code == EPIPE) {
        sock_adopt(attempt->fd);
        keep_alive(attempt->fd);
        on_connected(dial, steal_fd(&attempt->fd));
    } else {
        attempt_fail(attempt, code);
        dial->running--;
        try_next_address(dial);
    }
}

static bool attempt_begin(struct dial *dial, struct attempt *attempt)
{
    struct sockaddr_storage address;
    socklen_t len = host_to_sockaddr(&attempt->host,
                                     dial->route ? dial->route->port : dial->conn->port, &address);
    attempt->begun = true;
    dial->last_family = attempt->host.kind;
    int fd = attempt->fd = socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, (struct sockaddr *)&address, len) < 0 && errno != EINPROGRESS)) {
        attempt_fail(attempt, errno);
        return false;
    }
    watch_start(&attempt->connected, dial->conn->gateway, fd, EV_WRITE, on_attempt_end, attempt);
    dial->running++;
    return true;
}

/* The first that has not begun, of the other family if there is one. */
static struct attempt *next_attempt(const struct dial *dial)
{
    struct attempt *first = NULL;
    for (size_t i = 0; i < dial->attempt_count; i++) {
        struct attempt *each = &dial->attempts[i];
        if (!each->begun && each->host.kind != dial->last_family)
            return each;
        if (!each->begun && !first)
            first = each;
    }
    return first;
}

/* The families take turns, and an address that is slow gets the next one as a rival (RFC 8305). */
static void try_next_address(void *arg)
{
    struct dial *dial = arg;
    for (struct attempt *next; (next = next_attempt(dial)) && !attempt_begin(dial, next);)
        continue;
    if (next_attempt(dial))
        timer_start(&dial->step, dial->conn->gateway, NEXT_ADDRESS_MS, try_next_address, dial);
    else if (dial->running == 0)
        on_connected(dial, -1);
}

static void on_resolved(void *arg)
{
    struct dial *dial = arg;
    struct conn *conn = dial->conn;
    const struct addresses *found = lookup_result(&dial->lookup);
    struct verdict verdict = {.outcome = OUTCOME_ALLOW};
    for (const struct address *each = found->items; each < found->items + found->count; each++) {
        if (!dial->route && dial->use != DIAL_HOST_PORT)
            verdict = verdict_address(&dial->rules->policy, &conn->host, conn->port, &each->host,
                                      each->own);
        if (verdict_allows(&verdict))
            (void)array_add(dial->attempts, dial->attempt_count,
                            (struct attempt){dial, each->host, .fd = -1});
    }
    if (found->count == 0) {
        dial->code = EHOSTUNREACH;
        give_up(dial, REFUSAL_UPSTREAM, "cannot resolve the name", found->problem);
    } else if (dial->attempt_count == 0) {
        deny(dial, &verdict);
    } else {
        lookup_end(&dial->lookup);
        try_next_address(dial);
    }
}

static void on_timeout(void *arg)
{
    struct dial *dial = arg;
    give_up(dial, REFUSAL_TIMEOUT, dial->lookup.name ? "cannot resolve the name" : "cannot connect",
            "timed out");
}

/* A spare that has anything to read was closed by its server, or is not waiting for a request. */
static bool has_usable_spare(struct conn *conn)
{
    if (conn->spare >= 0 && poll(&(struct pollfd){.fd = conn->spare, .events = POLLIN}, 1, 0) != 0)
        close_fd(&conn->spare);
    return conn->spare >= 0;
}

static void on_begin(void *arg)
{
    struct dial *dial = arg;
    struct conn *conn = dial->conn;
    const struct route *route = NULL;
    if (dial->use != DIAL_HOST_PORT)
        route =
            route_for(dial->rules->routes, &conn->host, conn->port, dial->use == DIAL_PLAIN_HTTP);
    dial->route = route;
    /* The proxy resolves a name, but an address can be judged here. */
    struct verdict verdict = {.outcome = OUTCOME_ALLOW};
    if (route && conn->host.kind != HOST_NAME)
        verdict =
            verdict_address(&dial->rules->policy, &conn->host, conn->port, &conn->host, false);

    if (has_usable_spare(conn)) {
        finish(dial, &(struct dialled){.fd = steal_fd(&conn->spare)});
    } else if (!verdict_allows(&verdict)) {
        deny(dial, &verdict);
    } else if (route && route->socket_path) {
        int fd = sock_connect_unix(route->socket_path);
        dial->code = errno;
        on_connected(dial, fd);
    } else {
        timer_start(&dial->step, conn->gateway, NO_TIMEOUT, on_resolved, dial);
        lookup_start(&dial->lookup, conn->gateway, route ? &route->host : &conn->host, &dial->step);
    }
}

struct dial *dial_start(struct conn *conn, enum dial_use use, dial_done *done, void *arg)
{
    struct dial *dial = xmalloc(sizeof *dial);
    *dial = (struct dial){.conn = conn, .use = use, .fd = -1, .done = done, .arg = arg};
    dial->rules = rules_hold(conn->rules);
    timer_start(&dial->step, conn->gateway, AT_ONCE, on_begin, dial);
    timer_start(&dial->deadline, conn->gateway, DIAL_TIMEOUT_MS, on_timeout, dial);
    conn->dials++;
    return dial;
}
