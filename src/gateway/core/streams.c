#include "gateway/core/streams.h"

#include "gateway/core/admit.h"
#include "gateway/core/dial.h"
#include "gateway/core/limit.h"
#include "gateway/core/opening.h"
#include "gateway/core/probes.h"
#include "gateway/core/proxy.h"
#include "gateway/core/resolver.h"
#include "gateway/core/sniff.h"
#include "gateway/core/sock.h"
#include "gateway/core/tunnel.h"
#include "gateway/inspect/inspect.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/stream.h"

#include <string.h>
#include <sys/ioctl.h>

enum {
    MOST_AT_ONCE = 32,
    DELIVERY_CHECK_MS = 2,
    /* A client that waits for the server to speak first learns of a refusal after this long. */
    FIRST_WORDS_MS = 1000,
};

struct streams {
    struct gateway *gateway;
    struct event_watch watch;
    int64_t give_up;
    bool seemed_delivered;
};

static bool has_room(struct gateway *gateway, size_t extra, const char *target)
{
    if (gateway->open_connections <= gateway->most_connections + extra)
        return true;
    (void)refusal_fail(gateway, REFUSAL_UPSTREAM, "connect", target,
                       "too many connections are open");
    return false;
}

struct refused {
    struct conn *conn;
    struct refusal refusal;
    struct sniffer sniffer;
};

static void on_first_words(void *arg)
{
    struct refused *refused = arg;
    struct conn *conn = refused->conn;
    autobuf struct buf unsent = {0};
    ssize_t got = conn->ready.timed_out ? 0 : sock_fill(conn->client, &conn->early);
    enum sniff_finding finding = sock_has_ended(got) ? SNIFF_OTHER : SNIFF_WAIT;
    if (got > 0)
        finding = sniff_client(&refused->sniffer, &conn->early, &unsent);
    if (finding == SNIFF_WAIT) {
        watch_add(&conn->ready, FIRST_WORDS_MS);
        return;
    }
    conn_stop_waiting(conn);
    if (finding == SNIFF_HTTP || (finding == SNIFF_HELLO && sandbox_needs_ca(&conn->rules->policy)))
        inspect_refuse(conn, finding == SNIFF_HELLO, &refused->refusal);
    else
        conn_reset(conn);
    free(refused);
}

/* Tells a client that speaks HTTP, in TLS or not, why its host is refused. Nothing is looked up or
 * dialled for it. Any other client is reset. */
static void explain_refusal(struct conn *conn, const struct refusal *refusal)
{
    struct refused *refused = xmalloc(sizeof *refused);
    *refused = (struct refused){conn, *refusal, .sniffer = {0}};
    conn->carries_nothing = true;
    watch_start(&conn->ready, conn->gateway, conn->client, EV_READ, on_first_words, refused);
    watch_add(&conn->ready, FIRST_WORDS_MS);
}

static void on_admitted(void *arg, const struct refusal *refusal)
{
    struct conn *conn = arg;
    if (!refusal) {
        conn->spare = probes_take(conn);
        opening_start(conn);
    } else if (refusal->kind == REFUSAL_HOST && can_be_widened(conn->gateway)) {
        explain_refusal(conn, refusal);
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
        (void)refusal_deny(conn->gateway, REFUSAL_HOST, "connect", name,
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
    (void)dial_start(conn, DIAL_HOST_PORT, on_host_port, conn);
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
        (void)refusal_fail(conn->gateway, REFUSAL_UPSTREAM, "socket", name, strerror(errno));
        return false;
    }
    tunnel_start(conn, server);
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
        resolver_serve_records(conn, request.host.text, request.port);
        return true;
    case STREAM_HOST_PORT:
        return serve_host_port(conn);
    case STREAM_ABSTRACT:
        return serve_abstract(conn, request.host.text);
    case STREAM_PROXY:
        if (!has_room(conn->gateway, MOST_TO_REFUSE, "the proxy"))
            return false;
        conn->authorised = true;
        proxy_serve(conn, PROXY_BY_TOKEN);
        return true;
    default:
        return false;
    }
}

static void serve(struct gateway *gateway, struct msg *msg)
{
    bool is_stream = msg->type == MSG_STREAM && msg->fd_count == 1;
    if (!is_stream && !(msg->type == MSG_SPLICE && msg->fd_count == 2))
        return;
    struct conn *conn = conn_new(gateway, steal_fd(&msg->fds[0]));
    if (!is_stream && has_room(gateway, 0, "a published port")) {
        sock_adopt(msg->fds[1]);
        tunnel_start(conn, steal_fd(&msg->fds[1]));
    } else if (!is_stream || !serve_stream(conn, msg)) {
        conn_reset(conn);
    }
}

/* Whether bytes that some client has sent are still on their way through the gateway. */
static bool any_undelivered(const struct gateway *gateway)
{
    for (struct conn *conn = LIST_FIRST(&gateway->connections); conn;
         conn = LIST_NEXT(conn, link)) {
        int unread = 0;
        if ((conn->dials > 0 && !conn->carries_nothing) || conn->undelivered ||
            (ioctl(conn->client, FIONREAD, &unread) == 0 && unread > 0))
            return true;
    }
    return false;
}

/* It takes two quiet looks, a turn of the loop apart, since bytes may be between two owners. */
static void on_delivery_check(void *arg)
{
    struct streams *streams = arg;
    bool delivered = !any_undelivered(streams->gateway);
    if ((delivered && streams->seemed_delivered) || now_ms() >= streams->give_up)
        (void)event_base_loopbreak(streams->gateway->base);
    streams->seemed_delivered = delivered;
    watch_add(&streams->watch, delivered ? 0 : DELIVERY_CHECK_MS);
}

static void on_message(void *arg)
{
    struct streams *streams = arg;
    for (int i = 0; i < MOST_AT_ONCE; i++) {
        automsg struct msg msg = {0};
        int got = msg_receive(GATEWAY_STREAMS_FD, &msg);
        if (got > 0) {
            serve(streams->gateway, &msg);
        } else if (got < 0 && errno == EAGAIN) {
            return;
        } else if (got < 0 && errno == EMFILE) {
            (void)refusal_fail(streams->gateway, REFUSAL_UPSTREAM, "connect", "the gateway",
                               "it has run out of descriptors");
        } else if (got == 0 || errno != EPROTO) {
            streams->give_up = now_ms() + LAST_DELIVERY_MS;
            timer_start(&streams->watch, streams->gateway, 0, on_delivery_check, streams);
            return;
        }
    }
}

void streams_serve(struct gateway *gateway)
{
    struct streams *streams = xcalloc(1, sizeof *streams);
    streams->gateway = gateway;
    sock_adopt(GATEWAY_STREAMS_FD);
    watch_start(&streams->watch, gateway, GATEWAY_STREAMS_FD, EV_READ | EV_PERSIST, on_message,
                streams);
}
