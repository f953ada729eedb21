#include "gateway/core/probes.h"

#include "gateway/core/dial.h"
#include "gateway/core/limit.h"
#include "gateway/core/route.h"
#include "lib/base/mem.h"
#include "lib/policy/request.h"

#include <sys/socket.h>

struct probe {
    LIST_ENTRY(probe) link;
    struct conn *conn; /* its `spare` is the connection to the server */
    struct dial *dial;
    struct event *end;
};

static void probe_free(struct probe *probe)
{
    LIST_REMOVE(probe, link);
    dial_cancel(probe->dial);
    watch_free(&probe->end);
    conn_close(probe->conn);
    free(probe);
}

static void on_end(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    probe_free(arg);
}

static void answer(struct conn *conn, int code)
{
    (void)send(conn->client, &code, sizeof code, MSG_NOSIGNAL);
    close_fd(&conn->client);
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct probe *probe = arg;
    probe->dial = NULL;
    watch_free(&probe->end);
    answer(probe->conn, result->fd < 0 ? result->code : 0);
    probe->conn->spare = result->fd;
    if (result->fd < 0) {
        probe_free(probe);
        return;
    }
    probe->end = watch_new(probe->conn->gateway, -1, 0, on_end, probe);
    watch_add(probe->end, UNCLAIMED_MS);
}

/* In the other cases the user is asked first, or the client's request decides where it goes. */
static bool may_reach_now(const struct conn *conn)
{
    const struct rules *rules = conn->rules;
    return verdict_connect(&rules->policy, &conn->host, conn->port).outcome == OUTCOME_ALLOW &&
           conn->gateway->open_connections <= conn->gateway->most_connections &&
           !request_rule_watching(&rules->policy, &conn->host, conn->port) &&
           !route_for(rules->routes, &conn->host, conn->port, true) &&
           !route_for(rules->routes, &conn->host, conn->port, false);
}

void probes_serve(struct conn *conn)
{
    if (!may_reach_now(conn)) {
        answer(conn, 0);
        conn_close(conn);
        return;
    }
    struct probe *probe = xcalloc(1, sizeof *probe);
    LIST_INSERT_HEAD(&conn->gateway->probes, probe, link);
    probe->conn = conn;
    probe->end = watch_new(conn->gateway, conn->client, EV_READ, on_end, probe);
    watch_add(probe->end, -1);
    probe->dial = dial_start(conn, DIAL_TUNNEL, on_dialled, probe);
    conn->carries_nothing = true;
}

int probes_take(const struct conn *conn)
{
    for (struct probe *probe = LIST_FIRST(&conn->gateway->probes); probe;
         probe = LIST_NEXT(probe, link)) {
        struct conn *made = probe->conn;
        if (made->spare < 0 || made->rules != conn->rules || made->port != conn->port ||
            !host_equal(&made->host, &conn->host))
            continue;
        int server = steal_fd(&made->spare);
        probe_free(probe);
        return server;
    }
    return -1;
}
