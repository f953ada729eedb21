#include "gateway/core/conn.h"

#include "gateway/core/limit.h"
#include "gateway/core/sock.h"
#include "gateway/secrets/secrets.h"
#include "lib/base/mem.h"
#include "lib/policy/request.h"

struct conn *conn_new(struct gateway *gateway, int client)
{
    struct conn *conn = xmalloc(sizeof *conn);
    *conn = (struct conn){
        .gateway = gateway, .rules = rules_hold(gateway->rules), .client = client, .spare = -1};
    sock_adopt(client);
    LIST_INSERT_HEAD(&gateway->connections, conn, link);
    gateway->open_connections++;
    gateway->counters.connections++;
    return conn;
}

void conn_refresh(struct conn *conn)
{
    struct rules *old = conn->rules;
    conn->rules = rules_hold(conn->gateway->rules);
    rules_release(old);
}

const struct host *conn_server_name(const struct conn *conn)
{
    return conn->server_name ? conn->server_name : &conn->host;
}

char *conn_target(const struct conn *conn)
{
    return host_format(&conn->host, conn->port);
}

bool conn_has_request_rules(const struct conn *conn)
{
    return request_rule_watching(&conn->rules->policy, &conn->host, conn->port);
}

bool conn_has_secret(const struct conn *conn)
{
    return secrets_cover(conn->gateway->secrets, &conn->host, conn->port);
}

void conn_stop_waiting(struct conn *conn)
{
    watch_stop(&conn->ready);
    watch_stop(&conn->deadline);
}

void conn_close(struct conn *conn)
{
    LIST_REMOVE(conn, link);
    conn->gateway->open_connections--;
    conn_stop_waiting(conn);
    close_fd(&conn->client);
    close_fd(&conn->spare);
    buf_free(&conn->early);
    buf_free(&conn->last_answer);
    rules_release(conn->rules);
    free(conn->server_name);
    free(conn);
}

void conn_reset(struct conn *conn)
{
    sock_arm_reset(conn->client);
    conn_close(conn);
}

static void on_linger_end(void *conn)
{
    conn_close(conn);
}

/* Closing a socket that has unread bytes resets it, which can destroy the answer on its way. So the
 * client's bytes are discarded until it closes or the time is up. */
static void discard_input(void *arg)
{
    struct conn *conn = arg;
    autobuf struct buf unwanted = {0};
    if (sock_has_ended(sock_fill(conn->client, &unwanted)))
        conn_close(conn);
}

static void send_last_answer(void *arg)
{
    struct conn *conn = arg;
    if (sock_flush(conn->client, &conn->last_answer) < 0) {
        conn_close(conn);
    } else if (conn->last_answer.len > 0) {
        watch_start(&conn->ready, conn->gateway, conn->client, EV_WRITE, send_last_answer, conn);
    } else {
        (void)shutdown(conn->client, SHUT_WR);
        watch_start(&conn->ready, conn->gateway, conn->client, EV_READ | EV_PERSIST, discard_input,
                    conn);
    }
}

void conn_finish(struct conn *conn, const void *bytes, size_t len)
{
    buf_add(&conn->last_answer, bytes, len);
    buf_free(&conn->early);
    close_fd(&conn->spare);
    timer_start(&conn->deadline, conn->gateway, LINGER_MS, on_linger_end, conn);
    send_last_answer(conn);
}

bool parse_authority(const char *authority, struct host *host, uint16_t *port)
{
    struct error ignored;
    return host_parse_with_port(authority, strlen(authority), host, port, &ignored) == 0;
}
