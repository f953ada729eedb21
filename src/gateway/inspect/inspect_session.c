#include "gateway/inspect/inspect_session.h"

#include "gateway/core/proxy.h"
#include "gateway/core/sock.h"
#include "gateway/core/tls.h"
#include "gateway/inspect/exchange.h"
#include "gateway/inspect/h1.h"
#include "gateway/inspect/h2.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_link.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/tls_settings.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    MOST_ROUNDS = 32, /* before other connections have their turn */
};

struct gateway *session_gateway(const struct session *session)
{
    return session->conn->gateway;
}

int handshake_ms(const struct conn *conn, int usual)
{
    int chosen = tls_settings_of(&conn->rules->policy).handshake_ms;
    return chosen ? chosen : usual;
}

static void report(struct session *session, const char *reason)
{
    struct refusal unsent;
    refusal_fail_conn(session->conn, &unsent, REFUSAL_MALFORMED, reason);
}

static void stop_serving(struct session *session)
{
    if (session->downstream)
        session->downstream_ops->close(steal(session->downstream));
    links_close(session);
    while (session->exchanges)
        exchange_free(session->exchanges);
}

/* Frees the session and returns its connection. */
static struct conn *dissolve(struct session *session)
{
    struct conn *conn = session->conn;
    conn->undelivered = false;
    stop_serving(session);
    wire_close(&session->client);
    watch_free(&session->wake);
    watch_free(&session->deadline);
    conn->gateway->inspector->terminated -= session->terminated && !session->standing_refusal;
    conn->gateway->inspector->queued_bytes -= session->queued_bytes;
    *session->previous_next = session->next;
    if (session->next)
        session->next->previous_next = session->previous_next;
    free(session->standing_refusal);
    free(session);
    return conn;
}

void session_end(struct session *session)
{
    conn_close(dissolve(session));
}

static void report_rejection(struct session *session, const char *reason)
{
    struct refusal unsent;
    refusal_fail_inspection(session->conn, &unsent, REFUSAL_MALFORMED, reason);
    session->silent_since = 0;
}

/* Some clients look at the certificate only after the handshake, and then close without a word.
 * A spare connection of a pool ends alike, but later, or when another has been used. */
static void watch_first_bytes(struct session *session, bool has_left)
{
    if (!session->silent_since || (!has_left && session->client.in.len == 0))
        return;
    json_t *trusting = session_gateway(session)->inspector->trusting;
    autofree char *target = conn_target(session->conn);
    if (session->client.in.len > 0) {
        if (json_object_size(trusting) >= MOST_REMEMBERED_SERVERS)
            (void)json_object_clear(trusting);
        (void)json_object_set_new(trusting, target, json_true());
    } else if (now_ms() - session->silent_since < REJECTION_MS &&
               !json_object_get(trusting, target)) {
        report_rejection(session, "the client left without a request when it saw the certificate "
                                  "of bawn's authority; it may pin certificates");
    }
    session->silent_since = 0;
}

static void shake_hands(struct session *session)
{
    struct error err;
    int result = tls_handshake(session->client.ssl, &err);
    if (result > 0) {
        session->client_speaks_h2 = tls_chose_h2(session->client.ssl);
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
static void open_downstream(struct session *session)
{
    if (!session->terminated) {
        enum h2_preface preface = h2_find_preface(queue_view(&session->client.in));
        if (preface == H2_PREFACE_MAYBE && !session->client.in_ended)
            return;
        session->client_speaks_h2 = preface == H2_PREFACE_YES;
    }
    session->downstream_ops = session->client_speaks_h2 ? &h2_downstream_ops : &h1_downstream_ops;
    session->downstream = session->downstream_ops->open(session);
}

static bool serve(struct session *session)
{
    wire_read(&session->client);
    watch_first_bytes(session, session->client.in_ended);
    if (!session->downstream)
        open_downstream(session);
    bool moved = links_step(session);
    moved |= exchanges_step(session);
    if (session->downstream)
        session->downstream_ops->step(session->downstream);
    wire_write(&session->client);
    if (session->client.in_broken || (session->client.out_ended && !session->client.out_ending))
        session->stage = SESSION_CUT;
    return wire_take_moved(&session->client) || moved || session->stage != SESSION_SERVING;
}

static void hand_back(struct session *session)
{
    struct cursor unparsed = queue_view(&session->client.in);
    buf_add(&session->conn->early, unparsed.at, unparsed.left);
    proxy_serve(dissolve(session));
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
    if (session->stage == SESSION_RETURNING)
        hand_back(session);
    else
        session_end(session);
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
    return session->head_begun || !session->downstream ? HEAD_MS : IDLE_MS;
}

static void set_deadline(struct session *session)
{
    int wait_ms = allowed_wait(session);
    if (wait_ms != session->wait_ms || wait_ms == IDLE_MS || wait_ms == STALL_MS)
        watch_add(session->deadline, wait_ms);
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
    session_end(session);
}

/* Each queue is bounded, but thousands of stalled requests add up. The connection that holds the
 * most gives way, which may be this one. */
static void keep_memory_bounded(struct session *session)
{
    struct inspector *inspector = session_gateway(session)->inspector;
    inspector->queued_bytes -= session->queued_bytes;
    session->queued_bytes = count_queued(session);
    inspector->queued_bytes += session->queued_bytes;
    if (inspector->queued_bytes <= MOST_STALLED_BYTES)
        return;
    struct session *largest = session;
    for (struct session *each = inspector->sessions; each; each = each->next)
        if (each->queued_bytes > largest->queued_bytes)
            largest = each;
    report(largest, "512 MiB wait for slow readers, and this connection held the most");
    break_off(largest);
}

void session_run(void *arg)
{
    struct session *session = arg;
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
        watch_add(session->wake, 0);
    session->conn->undelivered = holds_client_bytes(session);
    set_deadline(session);
    keep_memory_bounded(session);
}

void session_wake(struct session *session)
{
    event_active(session->wake, EV_TIMEOUT, 1);
}

static void on_wake(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    session_run(arg);
}

static void on_deadline(int fd, short what, void *arg)
{
    (void)fd, (void)what;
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

void session_start(struct conn *conn, SSL *ssl, const struct refusal *standing_refusal,
                   struct tls_server *server)
{
    struct gateway *gateway = conn->gateway;
    struct inspector *inspector = gateway->inspector;
    struct session *session = xmalloc(sizeof *session);
    *session = (struct session){
        .next = inspector->sessions,
        .previous_next = &inspector->sessions,
        .conn = conn,
        .stage = ssl ? SESSION_HANDSHAKE : SESSION_SERVING,
        .terminated = ssl != NULL,
        .silent_since = ssl && !standing_refusal ? now_ms() : 0,
        .standing_refusal = standing_refusal ? memcpy(xmalloc(sizeof *standing_refusal),
                                                      standing_refusal, sizeof *standing_refusal)
                                             : NULL,
        .wake = watch_new(gateway, -1, 0, on_wake, session),
        .deadline = watch_new(gateway, -1, 0, on_deadline, session),
    };
    if (session->next)
        session->next->previous_next = &session->next;
    inspector->sessions = session;
    inspector->terminated += ssl && !standing_refusal;

    wire_open(&session->client, gateway, conn->client, session_run, session);
    session->client.ssl = ssl;
    if (!ssl)
        queue_add_buf(&session->client.in, &conn->early);
    buf_free(&conn->early);
    if (server)
        links_adopt(session, server);
    session_run(session);
}
