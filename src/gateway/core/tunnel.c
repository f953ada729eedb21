#include "gateway/core/tunnel.h"

#include "gateway/core/limit.h"
#include "gateway/core/pipes.h"
#include "gateway/core/sock.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

enum {
    MOST_TURNS = 8,     /* reads of one flow before the others get their turn */
    BULK_BYTES = 16384, /* after a read this large, more is likely to be waiting */
    SETTLE_CHECK_MS = 10,
    BATCH_BYTES = 192 << 10,
    BATCH_MS = 1,
    STREAK_BYTES = 1 << 20,
    MOST_BACK_OFFS = 10,
};

/* One direction. It reads only when it holds nothing, which is the back-pressure. */
struct flow {
    struct tunnel *tunnel;
    int from, to;
    uint64_t *counter;
    struct pipe *pipe; /* what it holds is in one of these two */
    struct buf copied;
    struct event *watch;
    short awaited;
    bool source_ended;
    bool over;
    bool batching;
    unsigned back_offs;
    uint64_t streak; /* bytes since `batching` last changed */
};

struct tunnel {
    struct conn *conn;
    int server;
    struct flow up, down;
    struct gate gate; /* zero once it is open */
    /* Once a peer has reset, the other is reset too, but first gets what was sent before. */
    struct event *settle;
    int64_t give_up;
};

static void on_ready(int fd, short what, void *arg);

static void flow_stop(struct flow *flow)
{
    watch_free(&flow->watch);
    pipe_return(flow->tunnel->conn->gateway, &flow->pipe);
    buf_free(&flow->copied);
    flow->over = true;
}

int tunnel_dissolve(struct tunnel *tunnel)
{
    int server = tunnel->server;
    flow_stop(&tunnel->up);
    flow_stop(&tunnel->down);
    watch_free(&tunnel->settle);
    tunnel->conn->undelivered = false;
    free(tunnel);
    return server;
}

static void tunnel_end(struct tunnel *tunnel)
{
    struct conn *conn = tunnel->conn;
    if (tunnel->gate.abandoned)
        tunnel->gate.abandoned(tunnel->gate.arg);
    if (tunnel->settle) {
        sock_arm_reset(tunnel->server);
        sock_arm_reset(conn->client);
    }
    (void)close(tunnel_dissolve(tunnel));
    conn_close(conn);
}

/* A flow that read to the end of its source may have left bytes in the kernel. */
static bool flow_settled(const struct flow *flow)
{
    int unsent = 0;
    return flow->over && (!flow->source_ended || ioctl(flow->to, SIOCOUTQNSD, &unsent) < 0 ||
                          unsent == 0 || !sock_is_connected(flow->to));
}

static void on_settle(int fd, short what, void *arg)
{
    (void)fd, (void)what;
    struct tunnel *tunnel = arg;
    if ((flow_settled(&tunnel->up) && flow_settled(&tunnel->down)) || now_ms() >= tunnel->give_up)
        tunnel_end(tunnel);
    else
        watch_add(tunnel->settle, SETTLE_CHECK_MS);
}

static void tunnel_break(struct tunnel *tunnel)
{
    if (!tunnel->settle)
        tunnel->settle = watch_new(tunnel->conn->gateway, -1, 0, on_settle, tunnel);
    tunnel->give_up = now_ms() + DRAIN_MS;
    event_active(tunnel->settle, EV_TIMEOUT, 1);
}

static void flow_await(struct flow *flow, short what)
{
    if (flow->awaited == what)
        return;
    watch_free(&flow->watch);
    flow->awaited = what;
    flow->watch = watch_new(flow->tunnel->conn->gateway, what == EV_READ ? flow->from : flow->to,
                            (short)(what | EV_PERSIST), on_ready, flow);
    watch_add(flow->watch, what == EV_READ && flow->batching ? BATCH_MS : -1);
}

/* Waking for each TLS record of a fast download costs several times as much as moving its bytes, so
 * after a long streak the flow wakes only for a batch, until one fails to fill in time. A sender
 * that waits for replies never fills one, and each short try doubles the streak before the next. */
static void flow_set_batching(struct flow *flow, bool on)
{
    int least = on ? BATCH_BYTES : 1;
    (void)setsockopt(flow->from, SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least);
    if (!on && flow->streak >= STREAK_BYTES)
        flow->back_offs = 0;
    else if (!on && flow->back_offs < MOST_BACK_OFFS)
        flow->back_offs++;
    flow->batching = on;
    flow->streak = 0;
    flow->awaited = 0;
    flow_await(flow, EV_READ);
}

static bool flow_holds(const struct flow *flow)
{
    return flow->pipe || flow->copied.len > 0;
}

static int flow_send(struct flow *flow)
{
    struct pipe *pipe = flow->pipe;
    if (!pipe)
        return sock_flush(flow->to, &flow->copied);
    ssize_t sent = splice(pipe->ends[0], NULL, flow->to, NULL, pipe->len, SPLICE_F_NONBLOCK);
    if (sent < 0)
        return sock_must_wait(sent) ? 0 : -1;
    pipe->len -= (size_t)sent;
    if (pipe->len == 0)
        pipe_return(flow->tunnel->conn->gateway, &flow->pipe);
    return 0;
}

/* Returns as recv() does. */
static ssize_t flow_receive(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;
    struct gateway *gateway = tunnel->conn->gateway;
    if (tunnel->gate.arg && flow == &tunnel->up)
        return sock_fill(flow->from, &tunnel->conn->early);
    flow->pipe = tunnel->gate.arg ? NULL : pipe_borrow(gateway);
    if (flow->pipe) {
        ssize_t got =
            splice(flow->from, NULL, flow->pipe->ends[1], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
        if (got > 0) {
            flow->pipe->len = (size_t)got;
            return got;
        }
        pipe_return(gateway, &flow->pipe);
        /* splice() stops at urgent data as if at the end, and some kernels lack it for sockets.
         * recv() tells the truth in both cases. */
        if (got < 0 && errno != EAGAIN && errno != EINVAL && errno != ENOSYS)
            return got;
    }
    return sock_fill(flow->from, &flow->copied);
}

/* Returns how many bytes came, or -1 if the gate has dissolved the tunnel. */
static ssize_t flow_take(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;
    ssize_t got = flow_receive(flow);
    if (sock_must_wait(got))
        return 0;
    if (got < 0) {
        tunnel_break(tunnel);
        flow_stop(flow == &tunnel->up ? &tunnel->down : &tunnel->up);
        got = 0;
    }
    flow->source_ended = got == 0;
    *flow->counter += (uint64_t)got;
    flow->streak += (uint64_t)got;
    const struct gate *gate = &tunnel->gate;
    enum gate_state state = GATE_WATCHING;
    if (gate->arg && flow == &tunnel->up)
        state = gate->from_client(gate->arg, got == 0, &flow->copied);
    else if (gate->arg && got > 0)
        state = gate->from_server(gate->arg, flow->copied.data, flow->copied.len);
    if (state == GATE_OPEN)
        tunnel->gate = (struct gate){0};
    return state == GATE_GONE ? -1 : got;
}

/* Sends what the flow holds. Returns whether it can take more. */
static bool flow_give(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;
    if (flow_send(flow) < 0) {
        tunnel_break(tunnel);
        flow_stop(flow);
    } else if (flow_holds(flow)) {
        flow_await(flow, EV_WRITE);
    } else if (flow->source_ended) {
        if (!tunnel->settle)
            (void)shutdown(flow->to, SHUT_WR);
        flow_stop(flow);
    } else {
        flow_await(flow, EV_READ);
    }
    tunnel->conn->undelivered = flow_holds(&tunnel->up);
    return !flow->over && !flow_holds(flow);
}

static void on_ready(int fd, short what, void *arg)
{
    (void)fd;
    struct flow *flow = arg;
    struct tunnel *tunnel = flow->tunnel;
    bool late = (what & EV_TIMEOUT) && flow->batching && flow->awaited == EV_READ;
    if (late)
        flow_set_batching(flow, false);
    if (tunnel->settle || ((what & EV_TIMEOUT) && !late))
        tunnel_break(tunnel);
    bool more = flow->awaited == EV_READ || flow_give(flow);
    for (int turn = 0; more && turn < MOST_TURNS; turn++) {
        ssize_t got = flow_take(flow);
        if (got < 0)
            return;
        more = flow_give(flow) && got >= BULK_BYTES;
    }
    if (!flow->batching && !flow->over && flow->awaited == EV_READ && !tunnel->gate.arg &&
        flow->streak >= (uint64_t)STREAK_BYTES << flow->back_offs)
        flow_set_batching(flow, true);
    if (tunnel->up.over && tunnel->down.over && !tunnel->settle)
        tunnel_end(tunnel);
}

struct tunnel *tunnel_start_gated(struct conn *conn, int server, struct buf *first,
                                  const struct gate *gate)
{
    struct counters *counters = &conn->gateway->counters;
    struct tunnel *tunnel = xmalloc(sizeof *tunnel);
    *tunnel = (struct tunnel){
        .conn = conn,
        .server = server,
        .gate = *gate,
        .up = {.tunnel = tunnel,
               .from = conn->client,
               .to = server,
               .counter = &counters->bytes_up,
               .copied = *first},
        .down = {.tunnel = tunnel,
                 .from = server,
                 .to = conn->client,
                 .counter = &counters->bytes_down},
    };
    counters->bytes_up += first->len;
    *first = (struct buf){0};
    (void)flow_give(&tunnel->up);
    flow_await(&tunnel->down, EV_READ);
    return tunnel;
}

void tunnel_start(struct conn *conn, int server)
{
    (void)tunnel_start_gated(conn, server, &conn->early, &(struct gate){0});
}
