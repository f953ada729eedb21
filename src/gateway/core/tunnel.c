#include "gateway/core/tunnel.h"

#include "gateway/core/limit.h"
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
    size_t piped; /* it holds this many bytes in `pipe`, or else those in `copied` */
    struct pipe pipe;
    struct buf copied;
    struct event_watch watch;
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
    struct opening *opening; /* NULL once it has seen enough */
    /* Once a peer has reset, the other is reset too, but first gets what was sent before. */
    struct event_watch settle;
    int64_t give_up;
};

static void on_ready(void *arg);

static bool borrow_pipe(struct flow *flow)
{
    struct pipes *pipes = &flow->tunnel->conn->gateway->pipes;
    if (pipes->idle_count > 0) {
        flow->pipe = pipes->idle[--pipes->idle_count];
        return true;
    }
    if (pipes->count == MOST_PIPES || pipe2(flow->pipe.ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return false;
    (void)fcntl(flow->pipe.ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    pipes->count++;
    return true;
}

static void return_pipe(struct flow *flow)
{
    struct pipes *pipes = &flow->tunnel->conn->gateway->pipes;
    if (flow->piped == 0 && pipes->idle_count < ARRAY_LEN(pipes->idle)) {
        pipes->idle[pipes->idle_count++] = flow->pipe;
        return;
    }
    close_fd(&flow->pipe.ends[0]);
    close_fd(&flow->pipe.ends[1]);
    flow->piped = 0;
    pipes->count--;
}

static void flow_stop(struct flow *flow)
{
    watch_stop(&flow->watch);
    if (flow->piped > 0)
        return_pipe(flow);
    buf_free(&flow->copied);
    flow->over = true;
}

int tunnel_dissolve(struct tunnel *tunnel)
{
    int server = tunnel->server;
    flow_stop(&tunnel->up);
    flow_stop(&tunnel->down);
    watch_stop(&tunnel->settle);
    tunnel->conn->undelivered = false;
    free(tunnel);
    return server;
}

static void tunnel_end(struct tunnel *tunnel)
{
    struct conn *conn = tunnel->conn;
    if (tunnel->opening)
        opening_free(tunnel->opening);
    if (tunnel->settle.event) {
        sock_arm_reset(tunnel->server);
        sock_arm_reset(conn->client);
    }
    (void)close(tunnel_dissolve(tunnel));
    conn_close(conn);
}

/* False once the peer has reset the connection, or both ends have closed it. */
static bool is_connected(int fd)
{
    struct sockaddr_storage peer;
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;
}

/* A flow that read to the end of its source may have left bytes in the kernel. */
static bool flow_settled(const struct flow *flow)
{
    int unsent = 0;
    return flow->over && (!flow->source_ended || ioctl(flow->to, SIOCOUTQNSD, &unsent) < 0 ||
                          unsent == 0 || !is_connected(flow->to));
}

static void on_settle(void *arg)
{
    struct tunnel *tunnel = arg;
    if ((flow_settled(&tunnel->up) && flow_settled(&tunnel->down)) || now_ms() >= tunnel->give_up)
        tunnel_end(tunnel);
    else
        watch_add(&tunnel->settle, SETTLE_CHECK_MS);
}

static void tunnel_break(struct tunnel *tunnel)
{
    tunnel->give_up = now_ms() + DRAIN_MS;
    timer_start(&tunnel->settle, tunnel->conn->gateway, AT_ONCE, on_settle, tunnel);
}

static void flow_await(struct flow *flow, short what)
{
    if (flow->awaited == what)
        return;
    flow->awaited = what;
    watch_start(&flow->watch, flow->tunnel->conn->gateway, what == EV_READ ? flow->from : flow->to,
                (short)(what | EV_PERSIST), on_ready, flow);
    if (what == EV_READ && flow->batching)
        watch_add(&flow->watch, BATCH_MS);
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
    return flow->piped > 0 || flow->copied.len > 0;
}

static int flow_send(struct flow *flow)
{
    if (flow->piped == 0)
        return sock_flush(flow->to, &flow->copied);
    ssize_t sent = splice(flow->pipe.ends[0], NULL, flow->to, NULL, flow->piped, SPLICE_F_NONBLOCK);
    if (sent < 0)
        return sock_must_wait(sent) ? 0 : -1;
    flow->piped -= (size_t)sent;
    if (flow->piped == 0)
        return_pipe(flow);
    return 0;
}

/* Returns as recv() does. */
static ssize_t flow_receive(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;
    if (tunnel->opening && flow == &tunnel->up)
        return sock_fill(flow->from, &tunnel->conn->early);
    if (!tunnel->opening && borrow_pipe(flow)) {
        ssize_t got =
            splice(flow->from, NULL, flow->pipe.ends[1], NULL, PIPE_BYTES, SPLICE_F_NONBLOCK);
        if (got > 0) {
            flow->piped = (size_t)got;
            return got;
        }
        return_pipe(flow);
        /* splice() stops at urgent data as if at the end, and some kernels lack it for sockets.
         * recv() tells the truth in both cases. */
        if (got < 0 && errno != EAGAIN && errno != EINVAL && errno != ENOSYS)
            return got;
    }
    return sock_fill(flow->from, &flow->copied);
}

/* Returns how many bytes came, or -1 if the opening has dissolved the tunnel. */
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
    enum opening_state state = OPENING_WATCHING;
    if (tunnel->opening && flow == &tunnel->up)
        state = opening_from_client(tunnel->opening, got == 0, &flow->copied);
    else if (tunnel->opening && got > 0)
        state = opening_from_server(tunnel->opening, flow->copied.data, flow->copied.len);
    if (state == OPENING_DONE)
        tunnel->opening = NULL;
    return state == OPENING_GONE ? -1 : got;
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
        if (!tunnel->settle.event)
            (void)shutdown(flow->to, SHUT_WR);
        flow_stop(flow);
    } else {
        flow_await(flow, EV_READ);
    }
    tunnel->conn->undelivered = flow_holds(&tunnel->up);
    return !flow->over && !flow_holds(flow);
}

static void on_ready(void *arg)
{
    struct flow *flow = arg;
    struct tunnel *tunnel = flow->tunnel;
    bool timed_out = flow->watch.timed_out;
    bool late = timed_out && flow->batching && flow->awaited == EV_READ;
    if (late)
        flow_set_batching(flow, false);
    if (tunnel->settle.event || (timed_out && !late))
        tunnel_break(tunnel);
    bool more = flow->awaited == EV_READ || flow_give(flow);
    for (int turn = 0; more && turn < MOST_TURNS; turn++) {
        ssize_t got = flow_take(flow);
        if (got < 0)
            return;
        more = flow_give(flow) && got >= BULK_BYTES;
    }
    if (!flow->batching && !flow->over && flow->awaited == EV_READ && !tunnel->opening &&
        flow->streak >= (uint64_t)STREAK_BYTES << flow->back_offs)
        flow_set_batching(flow, true);
    if (tunnel->up.over && tunnel->down.over && !tunnel->settle.event)
        tunnel_end(tunnel);
}

struct tunnel *tunnel_start_watched(struct conn *conn, int server, struct buf *first,
                                    struct opening *opening)
{
    struct counters *counters = &conn->gateway->counters;
    struct tunnel *tunnel = xmalloc(sizeof *tunnel);
    *tunnel = (struct tunnel){
        .conn = conn,
        .server = server,
        .opening = opening,
        .up = {tunnel, conn->client, server, &counters->bytes_up, .copied = *first},
        .down = {tunnel, server, conn->client, .counter = &counters->bytes_down},
    };
    counters->bytes_up += first->len;
    *first = (struct buf){0};
    (void)flow_give(&tunnel->up);
    flow_await(&tunnel->down, EV_READ);
    return tunnel;
}

void tunnel_start(struct conn *conn, int server)
{
    (void)tunnel_start_watched(conn, server, &conn->early, NULL);
}
