#include "gateway/core/probes.h"

#include "gateway/core/dial.h"
#include "gateway/core/limit.h"
#include "gateway/core/route.h"
#include "lib/base/mem.h"

#include <sys/socket.h>

struct probe {
    LIST_ENTRY(probe) link;
    struct conn *conn; /* its `spare` is the connection to the server */
    struct dial *dial;
};

static void probe_free(void *arg)
{
    struct probe *probe = arg;
    LIST_REMOVE(probe, link);
    dial_cancel(probe->dial);
    conn_close(probe->conn);
    free(probe);
}

static void answer(struct conn *conn, int code)
{
    (void)send(conn->client, &code, sizeof code, MSG_NOSIGNAL);
    conn_stop_waiting(conn);
    close_fd(&conn->client);
}

static void on_dialled(void *arg, const struct dialled *result)
{
    struct probe *probe = arg;
    struct conn *conn = probe->conn;
    probe->dial = NULL;
    answer(conn, result->fd < 0 ? result->code : 0);
    conn->spare = result->fd;
    if (result->fd < 0)
        probe_free(probe);
    else
        timer_start(&conn->deadline, conn->gateway, UNCLAIMED_MS, probe_free, probe);
}

/* In the other cases the user is asked first, or the client's request decides where it goes. */
static bool may_reach_now(const struct conn *conn)
{
    const struct rules *rules = conn->rules;
    return verdict_connect(&rules->policy, &conn->host, conn->port).outcome == OUTCOME_ALLOW &&
           conn->gateway->open_connections <= conn->gateway->most_connections &&
           !conn_has_request_rules(conn) &&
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
    watch_start(&conn->ready, conn->gateway, conn->client, EV_READ, probe_free, probe);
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
