#include "gateway/core/streams.h"

#include "gateway/core/admit.h"
#include "gateway/core/dial.h"
#include "gateway/core/limit.h"
#include "gateway/core/opening.h"
#include "gateway/core/probes.h"
#include "gateway/core/proxy.h"
#include "gateway/core/records.h"
#include "gateway/core/refused.h"
#include "gateway/core/sock.h"
#include "gateway/core/tunnel.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/stream.h"

#include <string.h>

enum {
    MOST_AT_ONCE = 32,
    DELIVERY_CHECK_MS = 2,
};

struct streams {
    struct gateway *gateway;
    struct event *watch;
    int64_t give_up;
    bool seemed_delivered;
};

static void report(struct gateway *gateway, const char *what, const char *target,
                   const char *reason)
{
    struct refusal refusal;
    refusal_fail(gateway, &refusal, REFUSAL_UPSTREAM, what, target, reason);
}

static bool has_room(struct gateway *gateway, size_t extra, const char *target)
{
    if (gateway->open_connections <= gateway->most_connections + extra)
        return true;
    report(gateway, "connect", target, "too many connections are open");
    return false;
}

static void on_admitted(void *arg, const struct refusal *refusal)
{
    struct conn *conn = arg;
    if (!refusal) {
        conn->spare = probes_take(conn);
        opening_start(conn);
    } else if (refusal->kind == REFUSAL_HOST && can_be_widened(conn->gateway)) {
        refused_explain(conn, refusal);
    } else {
        conn_reset(conn);
    }
}

static void on_host_port(void *arg, const struct dialled *result)
{
    if (result->fd < 0)
        conn_reset(arg);
    else
        tunnel_start(arg, result->fd);
}

/* Each of these returns false to have the connection reset. */

static bool serve_host(struct conn *conn, const struct stream_request *request)
{
    const char *name = request->host.text;
    struct error err;
    if (conn->port == 0 || host_parse(name, strlen(name), &conn->host, &err) < 0) {
        struct refusal refusal;
        refusal_deny(conn->gateway, &refusal, REFUSAL_HOST, "connect", name,
                     &(struct verdict){.reason = "malformed host"});
        return false;
    }
    conn->by_alias = request->by_alias;
    conn->is_reported = request->is_reported;
    if (request->kind == STREAM_PROBE)
        probes_serve(conn);
    else
        admit(conn, on_admitted, conn);
    return true;
}

static bool serve_host_port(struct conn *conn)
{
    conn->host = (struct host){.kind = HOST_NAME, .text = "localhost"};
    struct verdict verdict = verdict_host_port(&conn->rules->policy, conn->port);
    autofree char *target = conn_target(conn);
    struct refusal refusal;
    if (!admit_by(conn, "connect", target, &verdict, &refusal))
        return false;
    (void)dial_host_port(conn, on_host_port, conn);
    return true;
}

static bool serve_abstract(struct conn *conn, const char *name)
{
    struct verdict verdict = {.reason = "malformed socket name"};
    if (name[0] == '@')
        verdict = verdict_socket(&conn->rules->policy, name);
    struct refusal refusal;
    if (!admit_by(conn, "socket", name, &verdict, &refusal))
        return false;
    int server = sock_connect_unix(name);
    if (server < 0) {
        report(conn->gateway, "socket", name, strerror(errno));
        return false;
    }
    tunnel_start(conn, server);
    return true;
}

static bool serve_proxy(struct conn *conn)
{
    if (!has_room(conn->gateway, MOST_TO_REFUSE, "the proxy"))
        return false;
    conn->authorised = true;
    proxy_serve(conn);
    return true;
}

static bool serve_stream(struct conn *conn, const struct msg *msg)
{
    struct stream_request request;
    if (msg_read(msg, &request, sizeof request) < 0 ||
        !memchr(request.host.text, '\0', sizeof request.host.text))
        return false;
    conn->port = request.port;
    switch (request.kind) {
    case STREAM_HOST:
    case STREAM_PROBE:
        return serve_host(conn, &request);
    case STREAM_RECORDS:
        records_serve(conn, request.host.text, request.port);
        return true;
    case STREAM_HOST_PORT:
        return serve_host_port(conn);
    case STREAM_ABSTRACT:
        return serve_abstract(conn, request.host.text);
    case STREAM_PROXY:
        return serve_proxy(conn);
    default:
        return false;
    }
}

static bool serve_splice(struct conn *conn, int *other)
{
    if (!has_room(conn->gateway, 0, "a published port"))
        return false;
    sock_adopt(*other);
    tunnel_start(conn, steal_fd(other));
    return true;
}

static void serve(struct gateway *gateway, struct msg *msg)
{
    bool is_stream = msg->type == MSG_STREAM && msg->fd_count == 1;
    if (!is_stream && !(msg->type == MSG_SPLICE && msg->fd_count == 2))
        return;
    struct conn *conn = conn_new(gateway, steal_fd(&msg->fds[0]));
    if (!(is_stream ? serve_stream(conn, msg) : serve_splice(conn, &msg->fds[1])))
        conn_reset(conn);
}

/* It takes two quiet looks, a turn of the loop apart, since bytes may be between two owners. */
static void on_delivery_check(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct streams *streams = arg;
    bool delivered = !conn_any_undelivered(streams->gateway);
    if ((delivered && streams->seemed_delivered) || now_ms() >= streams->give_up)
        (void)event_base_loopbreak(streams->gateway->base);
    streams->seemed_delivered = delivered;
    watch_add(streams->watch, delivered ? 0 : DELIVERY_CHECK_MS);
}

static void on_message(int fd, short what, void *arg)
{
    (void)what;
    struct streams *streams = arg;
    for (int i = 0; i < MOST_AT_ONCE; i++) {
        automsg struct msg msg = {0};
        int got = msg_receive(fd, &msg);
        if (got > 0) {
            serve(streams->gateway, &msg);
        } else if (got < 0 && errno == EAGAIN) {
            return;
        } else if (got < 0 && errno == EMFILE) {
            report(streams->gateway, "connect", "the gateway", "it has run out of descriptors");
        } else if (got == 0 || errno != EPROTO) {
            watch_free(&streams->watch);
            streams->watch = watch_new(streams->gateway, -1, 0, on_delivery_check, streams);
            streams->give_up = now_ms() + LAST_DELIVERY_MS;
            watch_add(streams->watch, 0);
            return;
        }
    }
}

void streams_serve(struct gateway *gateway, int socket)
{
    struct streams *streams = xcalloc(1, sizeof *streams);
    streams->gateway = gateway;
    streams->watch = watch_new(gateway, socket, EV_READ | EV_PERSIST, on_message, streams);
    sock_adopt(socket);
    watch_add(streams->watch, -1);
}
