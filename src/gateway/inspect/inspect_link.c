#include "gateway/inspect/inspect_link.h"

#include "gateway/core/dial.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/h1.h"
#include "gateway/inspect/h2.h"
#include "gateway/inspect/inspect_limit.h"
#include "lib/base/mem.h"

static bool waits_for(const struct exchange *exchange, bool tls)
{
    return exchange->stage == EXCHANGE_READY && exchange->tls == tls;
}

static void give_up(struct link *link, const struct refusal *refusal)
{
    for (struct exchange *each = link->session->exchanges; each; each = each->next)
        if (waits_for(each, link->tls))
            exchange_refuse(each, refusal);
    link->failed = true;
}

static void give_up_because(struct link *link, enum refusal_kind kind, const char *reason)
{
    struct refusal refusal;
    refusal_fail_conn(link->session->conn, &refusal, kind, reason);
    give_up(link, &refusal);
}

static void open_back(struct link *link, bool h2)
{
    watch_free(&link->deadline);
    link->back_ops = h2 ? &h2_upstream_ops : &h1_upstream_ops;
    link->upstream_side = link->back_ops->open(link);
}

static void on_deadline(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct link *link = arg;
    give_up_because(link, REFUSAL_TIMEOUT,
                    "the server did not finish its TLS handshake in time "
                    "(network.tlsTerminate.handshakeTimeoutMs)");
    session_wake(link->session);
}

static void begin_tls(struct link *link)
{
    struct conn *conn = link->session->conn;
    struct error err;
    link->wire.ssl =
        tls_connect(conn->gateway->inspector->tls, conn, link->fd, link->offers_h2, &err);
    if (!link->wire.ssl) {
        give_up_because(link, REFUSAL_UPSTREAM, err.text);
        return;
    }
    link->deadline = watch_new(conn->gateway, -1, 0, on_deadline, link);
    watch_add(link->deadline, handshake_ms(conn, USUAL_HANDSHAKE_MS));
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct link *link = arg;
    struct session *session = link->session;
    link->dial = NULL;
    link->fd = result->fd;
    session_wake(session);
    if (link->fd < 0) {
        give_up(link, &result->refusal);
        return;
    }
    link->absolute_form = result->absolute_form;
    if (result->proxy_authorization)
        link->proxy_authorization = xstrdup(result->proxy_authorization);
    wire_open(&link->wire, session_gateway(session), link->fd, session_run, session);
    if (link->tls)
        begin_tls(link);
}

/* The server is offered what the client chose, so that it sees what it would without a gateway. */
static void add_link(struct session *session, bool tls, bool offers_h2)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){
        .next = session->links, .session = session, .tls = tls, .offers_h2 = offers_h2, .fd = -1};
    session->links = link;
    link->dial = dial_start(session->conn, tls || offers_h2 ? DIAL_TUNNEL : DIAL_PLAIN_HTTP,
                            on_dialled, link);
}

void links_adopt(struct session *session, struct tls_server *server)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){
        .next = session->links, .session = session, .tls = true, .fd = steal_fd(&server->fd)};
    session->links = link;
    wire_open(&link->wire, session_gateway(session), link->fd, session_run, session);
    link->wire.ssl = steal(server->ssl);
}

static void free_link(struct link *link)
{
    if (link->upstream_side)
        link->back_ops->close(link->upstream_side);
    dial_cancel(link->dial);
    watch_free(&link->deadline);
    wire_announce_close(&link->wire);
    wire_close(&link->wire);
    close_fd(&link->fd);
    http_replace(&link->proxy_authorization, NULL);
    free(link);
}

/* Returns whether the link is now connected or has failed. */
static bool finish_connecting(struct link *link)
{
    if (!link->tls) {
        open_back(link, link->offers_h2);
        return true;
    }
    struct error err;
    int result = tls_handshake(link->wire.ssl, &err);
    if (result > 0) {
        link->wire.may_read = true;
        open_back(link, tls_chose_h2(link->wire.ssl));
    } else if (result < 0 && err.code == EPROTONOSUPPORT && !link->offers_h2) {
        link->failed = true;
        add_link(link->session, true, true);
    } else if (result < 0) {
        give_up_because(link, REFUSAL_UPSTREAM, err.text);
    }
    return result != 0;
}

static bool step_link(struct link *link)
{
    if (link->failed || link->dial)
        return false;
    if (!link->upstream_side)
        return finish_connecting(link);
    wire_read(&link->wire);
    link->failed = !link->back_ops->step(link->upstream_side);
    wire_write(&link->wire);
    return wire_take_moved(&link->wire);
}

static bool drop_failed(struct session *session)
{
    bool dropped = false;
    for (struct link **slot = &session->links; *slot;) {
        struct link *link = *slot;
        if (link->failed) {
            *slot = link->next;
            free_link(link);
            dropped = true;
        } else {
            slot = &link->next;
        }
    }
    return dropped;
}

/* `place` is 1 for the first exchange that found no link. Until a server is known to speak only
 * HTTP/1.1, one connection is made at a time, since that one may serve them all. */
static void dial_if_needed(struct session *session, bool tls, size_t place)
{
    size_t total = 0;
    size_t connecting = 0;
    bool is_h1 = false;
    for (const struct link *link = session->links; link; link = link->next) {
        total++;
        connecting += link->tls == tls && !link->upstream_side;
        is_h1 |= link->back_ops == &h1_upstream_ops;
    }
    if (total < MOST_STREAMS && connecting < (is_h1 ? place : 1))
        add_link(session, tls, session->client_speaks_h2);
}

static bool assign(struct session *session)
{
    bool moved = false;
    size_t waiting = 0;
    for (struct exchange *each = session->exchanges; each; each = each->next) {
        if (each->stage != EXCHANGE_READY)
            continue;
        struct link *link = session->links;
        while (link && !(link->upstream_side && link->tls == each->tls &&
                         link->back_ops->is_free(link->upstream_side)))
            link = link->next;
        if (!link) {
            dial_if_needed(session, each->tls, ++waiting);
            continue;
        }
        each->stage = EXCHANGE_SENT;
        each->linked = moved = true;
        link->back_ops->take(link->upstream_side, each);
    }
    return moved;
}

/* The order matters: a kept link is read before it is reused, and a new one gets its exchange
 * before it is read, or a server that closes at once would be dialled without end. */
bool links_step(struct session *session)
{
    bool moved = false;
    for (struct link *link = session->links; link; link = link->next)
        moved |= step_link(link);
    moved |= drop_failed(session);
    return assign(session) || moved;
}

void links_close(struct session *session)
{
    while (session->links) {
        struct link *link = session->links;
        session->links = link->next;
        free_link(link);
    }
}

/* In TLS 1.3, a demand for a client certificate arrives after the handshake seemed done. */
char *link_explain_end(const struct wire *wire)
{
    if (wire->tls_problem)
        return xasprintf("TLS with the server failed (%s)", wire->tls_problem);
    return xstrdup("the server closed the connection without a response");
}
