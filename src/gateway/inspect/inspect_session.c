#include "gateway/inspect/inspect_session.h"

#include "gateway/core/proxy.h"
#include "gateway/core/sock.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/exchange.h"
#include "gateway/inspect/h2.h"
#include "gateway/inspect/inspect.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_link.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/policy/tls_settings.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    MOST_ROUNDS = 32, /* before other connections have their turn */
};

void remember_server(json_t *table, const char *key, json_t *value)
{
    if (json_object_size(table) >= MOST_REMEMBERED_SERVERS)
        (void)json_object_clear(table);
    (void)json_object_set_new(table, key, value);
}

int handshake_ms(const struct conn *conn, int usual)
{
    int chosen = tls_settings_of(&conn->rules->policy).handshake_ms;
    return chosen ? chosen : usual;
}

static void report(struct session *session, const char *reason)
{
    (void)refusal_fail_conn(session->conn, REFUSAL_MALFORMED, reason);
}

static void stop_serving(struct session *session)
{
    if (session->h2)
        h2_peer_free(steal(session->h2));
    links_close(session);
    while (session->exchanges)
        exchange_free(session->exchanges);
}

struct conn *session_dissolve(struct session *session)
{
    struct conn *conn = session->conn;
    conn->undelivered = false;
    stop_serving(session);
    wire_close(&session->client);
    watch_stop(&session->wake);
    conn_stop_waiting(conn);
    conn->gateway->inspector->terminated -= session->terminated && !session->standing_refusal;
    conn->gateway->inspector->queued_bytes -= session->queued_bytes;
    LIST_REMOVE(session, link);
    free(session->standing_refusal);
    free(session);
    return conn;
}

static void report_rejection(struct session *session, const char *reason)
{
    (void)refusal_fail_inspection(session->conn, REFUSAL_MALFORMED, reason);
    session->silent_since = 0;
}

/* Some clients look at the certificate only after the handshake, and then close without a word.
 * A spare connection of a pool ends alike, but later, or when another has been used. */
static void watch_first_bytes(struct session *session, bool has_left)
{
    if (!session->silent_since || (!has_left && session->client.in.len == 0))
        return;
    json_t *trusting = session->conn->gateway->inspector->trusting;
    autofree char *target = conn_target(session->conn);
    if (session->client.in.len > 0)
        remember_server(trusting, target, json_true());
    else if (now_ms() - session->silent_since < REJECTION_MS && !json_object_get(trusting, target))
        report_rejection(session, "the client left without a request when it saw the certificate "
                                  "of bawn's authority; it may pin certificates");
    session->silent_since = 0;
}

static void shake_hands(struct session *session)
{
    struct error err;
    int result = tls_handshake(session->client.ssl, &err);
    if (result > 0) {
        session->client.may_read = true;
        /* Nothing answers the client's Finished, and with Nagle's algorithm its request would wait
         * 40 ms for the acknowledgement. */
        (void)setsockopt(session->client.fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        session->stage = SESSION_SERVING;
    } else if (result < 0) {
        if (!session->standing_refusal && err.text[0])
            report_rejection(session, err.text);
        watch_first_bytes(session, true);
        session->stage = SESSION_LINGERING;
        tls_abandon(&session->client.ssl);
    }
}

/* In the clear, only its first bytes tell which version a client speaks. */
static void learn_version(struct session *session)
{
    const struct wire *client = &session->client;
    bool is_whole = client->in.len >= NGHTTP2_CLIENT_MAGIC_LEN;
    size_t len = is_whole ? NGHTTP2_CLIENT_MAGIC_LEN : client->in.len;
    bool matches = len == 0 || memcmp(queue_view(&client->in).at, NGHTTP2_CLIENT_MAGIC, len) == 0;
    session->version_known = session->terminated || is_whole || !matches || client->in_ended;
    if (session->terminated ? tls_chose_h2(client->ssl) : is_whole && matches)
        session->h2 = h2_peer_new(&h2_downstream, session, &session->client);
}

static bool serve(struct session *session)
{
    wire_read(&session->client);
    watch_first_bytes(session, session->client.in_ended);
    if (!session->version_known)
        learn_version(session);
    bool moved = links_step(session);
    moved |= exchanges_step(session);
    /* HTTP/2 has no half-close: a client that sends nothing can open no window. */
    if (session->h2 && (!h2_peer_step(session->h2) || session->client.in_ended))
        session->stage = SESSION_LINGERING;
    else if (!session->h2 && session->version_known)
        h1_downstream_step(session);
    wire_write(&session->client);
    if (session->client.in_broken || (session->client.out_ended && !session->client.out_ending))
        session->stage = SESSION_CUT;
    return wire_take_moved(&session->client) || moved || session->stage != SESSION_SERVING;
}

/* Returns whether the session is gone. */
static bool wind_up(struct session *session)
{
    struct wire *client = &session->client;
    stop_serving(session);
    bool lingers = session->stage == SESSION_LINGERING;
    client->out_ending |= lingers || (session->stage == SESSION_DONE && client->ssl);
    wire_write(client);
    if (lingers) {
        /* A close with unread bytes is a reset, which can destroy the answer on its way. */
        queue_free(&client->in);
        wire_read(client);
    }
    if (!client->in_broken && (client->out.len > 0 || (lingers && !client->in_ended)))
        return false;
    if (session->stage == SESSION_RETURNING) {
        buf_add(&session->conn->early, queue_view(&client->in).at, client->in.len);
        proxy_serve(session_dissolve(session), PROXY_BY_TOKEN);
    } else {
        conn_close(session_dissolve(session));
    }
    return true;
}

static int usual_handshake_ms(const struct conn *conn)
{
    return policy_runs_on(&conn->rules->policy, "vm") ? VM_HANDSHAKE_MS : USUAL_HANDSHAKE_MS;
}

/* How long the session may stay as it is. Progress starts only IDLE_MS and STALL_MS afresh. */
static int allowed_wait(const struct session *session)
{
    if (session->stage == SESSION_HANDSHAKE || session->standing_refusal)
        return handshake_ms(session->conn, usual_handshake_ms(session->conn));
    if (session->exchanges || session->client.out.len > 0)
        return STALL_MS;
    if (session->stage != SESSION_SERVING)
        return CLOSING_MS;
    return session->head_begun || !session->version_known ? HEAD_MS : IDLE_MS;
}

static void set_deadline(struct session *session)
{
    int wait_ms = allowed_wait(session);
    if (wait_ms != session->wait_ms || wait_ms == IDLE_MS || wait_ms == STALL_MS)
        watch_add(&session->conn->deadline, wait_ms);
    session->wait_ms = wait_ms;
}

static bool holds_client_bytes(const struct session *session)
{
    for (const struct exchange *each = session->exchanges; each; each = each->next)
        if (each->stage == EXCHANGE_READY ||
            (each->stage == EXCHANGE_SENT && each->to_server.bytes.len > 0))
            return true;
    for (const struct link *link = session->links; link; link = link->next)
        if (link->wire.out.len > 0)
            return true;
    return false;
}

static size_t count_queued(const struct session *session)
{
    size_t size = session->client.in.cap + session->client.out.cap;
    for (const struct exchange *each = session->exchanges; each; each = each->next)
        size += each->from_client.bytes.cap + each->to_server.bytes.cap +
                each->from_server.bytes.cap + each->to_client.bytes.cap;
    for (const struct link *link = session->links; link; link = link->next)
        size += link->wire.in.cap + link->wire.out.cap;
    return size;
}

static void break_off(struct session *session)
{
    if (session->exchanges) {
        sock_arm_reset(session->client.fd);
    } else if (session->stage == SESSION_SERVING) {
        stop_serving(session);
        wire_announce_close(&session->client);
    }
    conn_close(session_dissolve(session));
}

/* Each queue is bounded, but thousands of stalled requests add up. The connection that holds the
 * most gives way, which may be this one. */
static void keep_memory_bounded(struct session *session)
{
    struct inspector *inspector = session->conn->gateway->inspector;
    inspector->queued_bytes -= session->queued_bytes;
    session->queued_bytes = count_queued(session);
    inspector->queued_bytes += session->queued_bytes;
    if (inspector->queued_bytes <= MOST_STALLED_BYTES)
        return;
    struct session *largest = session;
    for (struct session *each = LIST_FIRST(&inspector->sessions); each;
         each = LIST_NEXT(each, link))
        if (each->queued_bytes > largest->queued_bytes)
            largest = each;
    report(largest, "512 MiB wait for slow readers, and this connection held the most");
    break_off(largest);
}

void session_run(void *arg)
{
    struct session *session = arg;
    if (session->stage == SESSION_TRIAL) {
        inspect_try_server(session);
        return;
    }
    if (session->stage == SESSION_HANDSHAKE)
        shake_hands(session);
    bool moved = session->stage != SESSION_HANDSHAKE;
    for (int round = 0; moved && round < MOST_ROUNDS; round++) {
        if (session->stage == SESSION_SERVING)
            moved = serve(session);
        else if (wind_up(session))
            return;
        else
            moved = wire_take_moved(&session->client);
        if (session->exchanges && !session->standing_refusal)
            session->wait_ms = 0; /* the next head gets its own time */
    }
    if (moved)
        watch_add(&session->wake, 0);
    session->conn->undelivered = holds_client_bytes(session);
    set_deadline(session);
    keep_memory_bounded(session);
}

void session_wake(struct session *session)
{
    watch_add(&session->wake, AT_ONCE);
}

static void on_deadline(void *arg)
{
    struct session *session = arg;
    if (session->stage == SESSION_HANDSHAKE && !session->standing_refusal)
        report(session, "the client did not finish its TLS handshake in time "
                        "(network.tlsTerminate.handshakeTimeoutMs)");
    else if (session->wait_ms == HEAD_MS && !session->standing_refusal)
        report(session, "the client did not finish a request's head within a minute");
    else if (session->wait_ms == STALL_MS)
        report(session, "a request moved no byte for an hour");
    break_off(session);
}

struct session *session_new(struct conn *conn)
{
    struct session *session = xmalloc(sizeof *session);
    *session = (struct session){.conn = conn, .stage = SESSION_TRIAL};
    timer_start(&session->wake, conn->gateway, NO_TIMEOUT, session_run, session);
    timer_start(&conn->deadline, conn->gateway, NO_TIMEOUT, on_deadline, session);
    LIST_INSERT_HEAD(&conn->gateway->inspector->sessions, session, link);
    return session;
}

void session_serve(struct session *session, SSL *ssl, const struct refusal *standing_refusal)
{
    struct conn *conn = session->conn;
    session->stage = ssl ? SESSION_HANDSHAKE : SESSION_SERVING;
    session->terminated = ssl != NULL;
    if (standing_refusal) {
        session->standing_refusal = xmalloc(sizeof *standing_refusal);
        *session->standing_refusal = *standing_refusal;
    } else if (ssl) {
        session->silent_since = now_ms();
        conn->gateway->inspector->terminated++;
    }
    wire_open(&session->client, conn->gateway, conn->client, session_run, session);
    session->client.ssl = ssl;
    if (!ssl)
        queue_add_buf(&session->client.in, &conn->early);
    buf_free(&conn->early);
    session_run(session);
}
