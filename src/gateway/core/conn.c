#include "gateway/core/conn.h"

#include "gateway/core/limit.h"
#include "gateway/core/sock.h"
#include "lib/base/mem.h"

#include <sys/ioctl.h>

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

bool conn_any_undelivered(const struct gateway *gateway)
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

void conn_close(struct conn *conn)
{
    LIST_REMOVE(conn, link);
    conn->gateway->open_connections--;
    close_fd(&conn->client);
    close_fd(&conn->spare);
    buf_free(&conn->early);
    rules_release(conn->rules);
    free(conn->server_name);
    free(conn);
}

void conn_reset(struct conn *conn)
{
    sock_arm_reset(conn->client);
    conn_close(conn);
}

/* Closing a socket that has unread bytes resets it, which can destroy the answer on its way. So the
 * client's bytes are discarded until it closes or the time is up. */
struct last_answer {
    struct conn *conn;
    struct buf answer;
    struct event *ready;
    struct event *deadline;
};

static void last_answer_end(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct last_answer *last_answer = arg;
    watch_free(&last_answer->ready);
    watch_free(&last_answer->deadline);
    buf_free(&last_answer->answer);
    conn_close(last_answer->conn);
    free(last_answer);
}

static void last_answer_discard(int fd, short what, void *arg)
{
    autobuf struct buf unwanted = {0};
    ssize_t got = sock_fill(fd, &unwanted);
    if (got <= 0 && !sock_must_wait(got))
        last_answer_end(fd, what, arg);
}

static void last_answer_send(int fd, short what, void *arg)
{
    struct last_answer *last_answer = arg;
    struct gateway *gateway = last_answer->conn->gateway;
    watch_free(&last_answer->ready);
    if (sock_flush(fd, &last_answer->answer) < 0) {
        last_answer_end(fd, what, arg);
        return;
    }
    if (last_answer->answer.len > 0) {
        last_answer->ready = watch_new(gateway, fd, EV_WRITE, last_answer_send, arg);
    } else {
        (void)shutdown(fd, SHUT_WR);
        last_answer->ready = watch_new(gateway, fd, EV_READ | EV_PERSIST, last_answer_discard, arg);
    }
    watch_add(last_answer->ready, -1);
}

void conn_finish(struct conn *conn, const void *bytes, size_t len)
{
    if (conn->client < 0) {
        conn_close(conn);
        return;
    }
    struct last_answer *last_answer = xcalloc(1, sizeof *last_answer);
    last_answer->conn = conn;
    buf_add(&last_answer->answer, bytes, len);
    buf_free(&conn->early);
    close_fd(&conn->spare);
    last_answer->deadline = watch_new(conn->gateway, -1, 0, last_answer_end, last_answer);
    watch_add(last_answer->deadline, LINGER_MS);
    last_answer_send(conn->client, EV_WRITE, last_answer);
}
