#include "gateway/inspect/inspect_link.h"

#include "gateway/core/dial.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/h2.h"
#include "gateway/inspect/inspect_limit.h"
#include "lib/base/mem.h"

static void give_up(struct link *link, const struct refusal *refusal)
{
    for (struct exchange *each = link->session->exchanges; each; each = each->next)
        if (each->stage == EXCHANGE_READY && each->tls == link->tls)
            exchange_refuse(each, refusal);
    link->failed = true;
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct link *link = arg;
    struct session *session = link->session;
    link->dial = NULL;
    session_wake(session);
    if (result->fd < 0) {
        give_up(link, &result->refusal);
        return;
    }
    link->absolute_form = result->absolute_form;
    if (result->proxy_authorization)
        link->proxy_authorization = xstrdup(result->proxy_authorization);
    wire_open(&link->wire, session->conn->gateway, result->fd, session_run, session);
}

static void dial_server(struct link *link)
{
    enum dial_use use = link->tls || link->offers_h2 ? DIAL_TUNNEL : DIAL_PLAIN_HTTP;
    link->dial = dial_start(link->session->conn, use, on_dialled, link);
}

static void disconnect(struct link *link)
{
    watch_stop(&link->deadline);
    wire_announce_close(&link->wire);
    wire_close(&link->wire);
    close_fd(&link->wire.fd);
}

/* The server is offered what the client chose, so that it sees what it would without a gateway. */
void link_add(struct session *session, bool tls, bool offers_h2)
{
    struct link *link = xmalloc(sizeof *link);
    *link = (struct link){.next = session->links,
                          .session = session,
                          .tls = tls,
                          .offers_h2 = offers_h2,
                          .wire.fd = -1};
    session->links = link;
    dial_server(link);
}

static void free_link(struct link *link)
{
    if (link->h2)
        h2_peer_free(link->h2);
    dial_cancel(link->dial);
    disconnect(link);
    http_replace(&link->proxy_authorization, NULL);
    free(link);
}

int link_connect(struct link *link, struct error *err)
{
    struct conn *conn = link->session->conn;
    if (link->dial)
        return 0;
    if (!link->tls)
        return 1;
    if (link->deadline.timed_out) {
        tls_abandon(&link->wire.ssl);
        return fail(err, "the server did not finish its TLS handshake in time "
                         "(network.tlsTerminate.handshakeTimeoutMs)");
    }
    if (!link->wire.ssl) {
        link->wire.ssl = tls_connect(conn, link->wire.fd, link->offers_h2, err);
        if (!link->wire.ssl)
            return -1;
        timer_start(&link->deadline, conn->gateway, handshake_ms(conn, USUAL_HANDSHAKE_MS),
                    session_run, link->session);
    }
    int result = tls_handshake(link->wire.ssl, err);
    if (result > 0) {
        watch_stop(&link->deadline);
        link->wire.may_read = true;
    } else if (result < 0 && err->code == EPROTONOSUPPORT && !link->offers_h2) {
        disconnect(link);
        link->offers_h2 = true;
        dial_server(link);
        return 0;
    }
    return result;
}

enum refusal_kind link_failure(const struct link *link)
{
    return link->deadline.timed_out ? REFUSAL_TIMEOUT : REFUSAL_UPSTREAM;
}

/* Returns whether the link is now connected or has failed. */
static bool finish_connecting(struct link *link)
{
    struct error err;
    int result = link_connect(link, &err);
    if (result > 0) {
        link->connected = true;
        if (link->tls ? tls_chose_h2(link->wire.ssl) : link->offers_h2)
            link->h2 = h2_peer_new(&h2_upstream, link->session, &link->wire);
    } else if (result < 0) {
        struct refusal refusal =
            refusal_fail_conn(link->session->conn, link_failure(link), err.text);
        give_up(link, &refusal);
    }
    return result != 0;
}

static bool step_link(struct link *link)
{
    if (link->failed)
        return false;
    if (!link->connected)
        return finish_connecting(link);
    wire_read(&link->wire);
    link->failed = !(link->h2 ? h2_upstream_step(link->h2) : h1_upstream_step(link));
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
        connecting += link->tls == tls && !link->connected;
        is_h1 |= link->connected && !link->h2;
    }
    if (total < MOST_STREAMS && connecting < (is_h1 ? place : 1))
        link_add(session, tls, session->h2 != NULL);
}

/* Gives the exchange to the link, if that can take it. */
static bool offer(struct link *link, struct exchange *exchange)
{
    if (!link->connected || link->tls != exchange->tls ||
        (link->h2 ? !h2_upstream_is_free(link->h2) : link->h1.exchange || link->h1.is_spent))
        return false;
    exchange->stage = EXCHANGE_SENT;
    exchange->linked = true;
    if (link->h2)
        h2_upstream_take(link->h2, exchange);
    else
        h1_upstream_take(link, exchange);
    return true;
}

static bool assign(struct session *session)
{
    bool moved = false;
    size_t waiting = 0;
    for (struct exchange *each = session->exchanges; each; each = each->next) {
        if (each->stage != EXCHANGE_READY)
            continue;
        struct link *link = session->links;
        while (link && !offer(link, each))
            link = link->next;
        if (link)
            moved = true;
        else
            dial_if_needed(session, each->tls, ++waiting);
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
    for (struct link *link = session->links; link; link = link->next)
        link->failed = true;
    (void)drop_failed(session);
}

/* In TLS 1.3, a demand for a client certificate arrives after the handshake seemed done. */
char *link_explain_end(const struct wire *wire)
{
    if (wire->tls_problem)
        return xasprintf("TLS with the server failed (%s)", wire->tls_problem);
    return xstrdup("the server closed the connection without a response");
}
