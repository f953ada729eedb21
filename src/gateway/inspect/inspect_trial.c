#include "gateway/inspect/inspect_trial.h"

#include "gateway/core/dial.h"
#include "gateway/core/outbox.h"
#include "gateway/inspect/inspect_limit.h"
#include "gateway/inspect/inspect_session.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/event.h"

enum {
    OTHER_HTTPS_PORT = 8443,
};

struct trial {
    struct conn *conn;
    bool offers_h2;
    trial_done *done;
    struct event *ready;
    struct event *deadline;
    struct trial_result result;
};

/* The caller frees it. */
static char *server_key(const struct conn *conn)
{
    return xasprintf("%s %u %s", conn->host.text, conn->port, conn_server_name(conn)->text);
}

static void stop_watching(struct trial *trial)
{
    watch_free(&trial->ready);
    watch_free(&trial->deadline);
}

static void hang_up(struct trial *trial)
{
    stop_watching(trial);
    tls_abandon(&trial->result.server.ssl);
    close_fd(&trial->result.server.fd);
}

static void finish(struct trial *trial, enum trial_outcome outcome)
{
    stop_watching(trial);
    /* A server that takes one client at a time must be free for the tunnel. */
    if (outcome != TRIAL_READ)
        hang_up(trial);
    trial->result.outcome = outcome;
    trial->done(trial->conn, &trial->result);
    hang_up(trial);
    free(trial);
}

static void give_up(struct trial *trial, enum refusal_kind kind, const char *reason)
{
    refusal_fail_inspection(trial->conn, &trial->result.refusal, kind, reason);
    finish(trial, TRIAL_FAILED);
}

static void leave_unread(struct trial *trial, const char *why)
{
    struct gateway *gateway = trial->conn->gateway;
    json_t *unread = gateway->inspector->unread;
    autofree char *key = server_key(trial->conn);
    if (json_object_size(unread) >= MOST_REMEMBERED_SERVERS)
        (void)json_object_clear(unread);
    (void)json_object_set_new(unread, key, json_integer(now_ms() + TRIAL_HOLDS_MS));
    if (outbox_wants_allowed(gateway)) {
        autofree char *target = conn_target(trial->conn);
        autofree char *reason = xasprintf("its TLS is not inspected: %s", why);
        const struct verdict verdict = {.outcome = OUTCOME_ALLOW, .reason = reason};
        outbox_event(gateway, event_verdict("connect", target, &verdict));
    }
    finish(trial, TRIAL_UNREAD);
}

static void on_dialled(void *arg, const struct dialled *result);

/* Databases, mail servers and brokers choose no protocol, and neither do small web servers. */
static bool serves_http(const struct trial *trial)
{
    uint16_t port = trial->conn->port;
    return port == HTTPS_PORT || port == OTHER_HTTPS_PORT ||
           tls_chose_http(trial->result.server.ssl);
}

static void on_ready(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct trial *trial = arg;
    SSL *ssl = trial->result.server.ssl;
    struct error err = {0};
    int state = tls_handshake(ssl, &err);
    if (state == 0)
        return;
    bool protocols_refused = state < 0 && err.code == EPROTONOSUPPORT;
    if (tls_why_unreadable(ssl)) {
        leave_unread(trial, tls_why_unreadable(ssl));
    } else if (protocols_refused && !trial->offers_h2) {
        hang_up(trial);
        trial->offers_h2 = true;
        (void)dial_start(trial->conn, DIAL_TUNNEL, on_dialled, trial);
    } else if (protocols_refused || (state > 0 && !serves_http(trial))) {
        leave_unread(trial, "the server does not offer HTTP");
    } else if (state < 0) {
        give_up(trial, REFUSAL_UPSTREAM, err.text);
    } else {
        finish(trial, TRIAL_READ);
    }
}

static void on_deadline(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    give_up(arg, REFUSAL_TIMEOUT,
            "the server did not finish its TLS handshake in time "
            "(network.tlsTerminate.handshakeTimeoutMs)");
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct trial *trial = arg;
    struct conn *conn = trial->conn;
    struct tls_server *server = &trial->result.server;
    struct error err;
    server->fd = result->fd;
    if (server->fd < 0) {
        finish(trial, TRIAL_UNREACHED);
        return;
    }
    server->ssl =
        tls_connect(conn->gateway->inspector->tls, conn, server->fd, trial->offers_h2, &err);
    if (!server->ssl) {
        give_up(trial, REFUSAL_UPSTREAM, err.text);
        return;
    }
    trial->deadline = watch_new(conn->gateway, -1, 0, on_deadline, trial);
    watch_add(trial->deadline, handshake_ms(conn, USUAL_HANDSHAKE_MS));
    trial->ready = watch_new(conn->gateway, server->fd, EV_READ | EV_WRITE | EV_ET | EV_PERSIST,
                             on_ready, trial);
    watch_add(trial->ready, -1);
}

void trial_start(struct conn *conn, bool offers_h2, trial_done *done)
{
    struct trial *trial = xmalloc(sizeof *trial);
    *trial =
        (struct trial){.conn = conn, .offers_h2 = offers_h2, .done = done, .result.server.fd = -1};
    autofree char *key = server_key(conn);
    if (json_integer_value(json_object_get(conn->gateway->inspector->unread, key)) > now_ms())
        finish(trial, TRIAL_UNREAD);
    else
        (void)dial_start(conn, DIAL_TUNNEL, on_dialled, trial);
}
