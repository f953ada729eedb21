#include "gateway/core/opening.h"

#include "gateway/core/dial.h"
#include "gateway/core/limit.h"
#include "gateway/core/sniff.h"
#include "gateway/core/sock.h"
#include "gateway/core/tunnel.h"
#include "gateway/inspect/h2.h"
#include "gateway/inspect/inspect.h"
#include "lib/base/mem.h"

/* It first waits for the client, so that a refused hello never reaches out; then dials; then
 * watches the first bytes of a tunnel, where a server that speaks first is heard. */
struct opening {
    struct conn *conn;
    struct sniffer sniffer;
    bool must_read;
    bool decided;      /* it does not open with HTTP or with TLS to terminate */
    bool server_used;  /* bytes have gone to the server or come from it */
    bool server_heard; /* and the client has some of those */
    struct buf first;  /* for the server, until there is a tunnel */
    struct dial *dial;
    struct tunnel *tunnel;
};

bool opening_must_read(const struct conn *conn)
{
    return policy_is_on(&conn->rules->policy, KEY_REFUSE_OPAQUE) ||
           inspect_need(conn) == INSPECT_REQUIRED;
}

void opening_free(struct opening *opening)
{
    conn_stop_waiting(opening->conn);
    dial_cancel(opening->dial);
    buf_free(&opening->first);
    free(opening);
}

/* Ends the opening and its tunnel, and returns the connection. */
static struct conn *withdraw(struct opening *opening)
{
    struct conn *conn = opening->conn;
    if (opening->tunnel)
        conn->spare = tunnel_dissolve(opening->tunnel);
    if (opening->server_used)
        close_fd(&conn->spare);
    opening_free(opening);
    return conn;
}

static enum opening_state refuse(struct opening *opening, const struct verdict *verdict,
                                 bool in_tls)
{
    static const uint8_t access_denied[] = {TLS_ALERT, TLS_MAJOR, 3, 0, 2, 2, 49};
    (void)refusal_deny_conn(opening->conn, REFUSAL_RULE, verdict);
    if (in_tls)
        conn_finish(withdraw(opening), access_denied, sizeof access_denied);
    else
        conn_reset(withdraw(opening));
    return OPENING_GONE;
}

static enum opening_state refuse_unread(struct opening *opening, bool in_tls)
{
    struct verdict verdict = {.reason = "the host has request rules, so only HTTP may go to it"};
    if (policy_is_on(&opening->conn->rules->policy, KEY_REFUSE_OPAQUE)) {
        verdict.rule = policy_get(&opening->conn->rules->policy, KEY_REFUSE_OPAQUE);
        verdict.reason = OPAQUE_REFUSED;
    }
    return refuse(opening, &verdict, in_tls);
}

bool opening_name_fits(const struct conn *conn, const struct host *name)
{
    if (host_equal(name, &conn->host))
        return true;
    if (conn->host.kind == HOST_NAME && !conn->by_alias)
        return false;
    struct conn by_name = {
        .gateway = conn->gateway, .rules = conn->rules, .host = *name, .port = conn->port};
    struct verdict verdict = verdict_connect(&conn->rules->policy, name, conn->port);
    return verdict_allows(&verdict) && inspect_need(&by_name) != INSPECT_REQUIRED;
}

static enum opening_state on_hello(struct opening *opening)
{
    struct conn *conn = opening->conn;
    const struct hello *hello = &opening->sniffer.hello;
    if (hello->named && conn->by_alias &&
        verdict_connect(&conn->rules->policy, &hello->name, conn->port).outcome == OUTCOME_ALLOW) {
        conn->host = hello->name;
        opening->must_read = opening_must_read(conn);
    }
    conn->by_alias = false;
    if (hello->named && !opening_name_fits(conn, &hello->name)) {
        autofree char *reason =
            xasprintf("the TLS server name %s is not the allowed host", hello->name.text);
        struct verdict verdict = {.reason = reason,
                                  .hint = "allow that name, and connect to it by that name"};
        return refuse(opening, &verdict, true);
    }
    if (!opening->decided && inspect_need(conn) != INSPECT_NONE) {
        const struct hello first = *hello;
        inspect_tls(withdraw(opening), &first);
        return OPENING_GONE;
    }
    return opening->must_read ? refuse_unread(opening, true) : OPENING_WATCHING;
}

static void on_deadline(void *arg)
{
    struct opening *opening = arg;
    struct verdict verdict = {.reason = "the client took too long over its first message"};
    /* Browsers open connections in case they need them. */
    if (opening->conn->early.len == 0)
        conn_close(withdraw(opening));
    else
        (void)refuse(opening, &verdict, false);
}

static void keep_deadline(struct opening *opening)
{
    struct conn *conn = opening->conn;
    if (!opening->must_read && conn->early.len == opening->sniffer.passed)
        watch_stop(&conn->deadline);
    else if (!conn->deadline.event)
        timer_start(&conn->deadline, conn->gateway, OPENING_MS, on_deadline, opening);
}

/* Acts on what is in conn->early. After OPENING_GONE the opening is no more. */
static enum opening_state examine(struct opening *opening, struct buf *pass)
{
    for (;; opening->decided = true) {
        switch (sniff_client(&opening->sniffer, &opening->conn->early, pass)) {
        case SNIFF_WAIT:
            keep_deadline(opening);
            return OPENING_WATCHING;
        case SNIFF_DONE:
            return OPENING_DONE;
        case SNIFF_HTTP:
            inspect_plain(withdraw(opening));
            return OPENING_GONE;
        case SNIFF_BAD:
            return refuse(opening, &(struct verdict){.reason = opening->sniffer.problem}, false);
        case SNIFF_HELLO:
            if (on_hello(opening) == OPENING_GONE)
                return OPENING_GONE;
            break;
        case SNIFF_OTHER:
            if (opening->must_read)
                return refuse_unread(opening, false);
            break;
        }
    }
}

enum opening_state opening_from_client(struct opening *opening, bool ended, struct buf *pass)
{
    enum opening_state state = examine(opening, pass);
    if (state == OPENING_GONE)
        return state;
    opening->server_used |= pass->len > 0;
    if (state == OPENING_WATCHING && !ended)
        return state;
    /* Whatever is still held is part of a record that can now never be whole. */
    struct buf *held = &opening->conn->early;
    buf_add(pass, buf_text(held) + opening->sniffer.passed, held->len - opening->sniffer.passed);
    buf_free(held);
    opening_free(opening);
    return OPENING_DONE;
}

enum opening_state opening_from_server(struct opening *opening, const void *bytes, size_t len)
{
    opening->server_used = true;
    /* An HTTP/2 server may speak first. Its client must get only the gateway's settings. */
    if (!opening->decided && !opening->server_heard &&
        h2_is_server_preface(cursor_over(bytes, len))) {
        inspect_plain(withdraw(opening));
        return OPENING_GONE;
    }
    opening->server_heard = true;
    sniff_server(&opening->sniffer, bytes, len);
    return OPENING_WATCHING;
}

static void start_tunnel(struct opening *opening, int server)
{
    opening->server_used = opening->first.len > 0;
    opening->tunnel = tunnel_start_watched(opening->conn, server, &opening->first, opening);
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct opening *opening = arg;
    opening->dial = NULL;
    if (result->fd < 0)
        conn_reset(withdraw(opening));
    else
        start_tunnel(opening, result->fd);
}

static void reach_out(struct opening *opening)
{
    watch_stop(&opening->conn->ready);
    if (opening->conn->spare >= 0)
        start_tunnel(opening, steal_fd(&opening->conn->spare));
    else
        opening->dial = dial_start(opening->conn, DIAL_TUNNEL, on_dialled, opening);
}

static void on_readable(void *arg)
{
    struct opening *opening = arg;
    struct conn *conn = opening->conn;
    ssize_t got = sock_fill(conn->client, &conn->early);
    bool ended = sock_has_ended(got);
    if (ended && (got < 0 || opening->must_read)) {
        conn_close(withdraw(opening));
        return;
    }
    if (examine(opening, &opening->first) == OPENING_GONE)
        return;
    if (!opening->must_read &&
        (ended || opening->first.len > 0 || conn->spare >= 0 || conn->ready.timed_out)) {
        reach_out(opening);
        return;
    }
    bool web = conn->port == HTTP_PORT || conn->port == HTTPS_PORT;
    watch_start(&conn->ready, conn->gateway, conn->client, EV_READ, on_readable, opening);
    if (!opening->must_read)
        watch_add(&conn->ready, web ? WEB_FIRST_BYTE_MS : FIRST_BYTE_MS);
}

void opening_start(struct conn *conn)
{
    struct opening *opening = xcalloc(1, sizeof *opening);
    opening->conn = conn;
    opening->must_read = opening_must_read(conn);
    /* A client that has already sent all it has must not be taken for one that has nothing. */
    if (examine(opening, &opening->first) != OPENING_GONE)
        on_readable(opening);
}
