#include "lib/protocol/tunnel.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

enum {
    MOST_LANES = 2048,
    CONGESTED_BYTES = 256 << 10,
    /* Only an end that sends and never reads gets the queue this long. */
    MOST_QUEUED_BYTES = MSG_MOST_BYTES + (1 << 20),
    READ_BYTES = 256 << 10,
};

struct lane {
    struct tunnel *tunnel;
    struct watch watch;
    uint32_t number;
    bool reading;
    bool writing;
    bool shut;   /* `pending` is the last of it */
    bool broken; /* the client must see a reset, not an end */
    size_t most_write;
    size_t credit;
    size_t owed; /* written, and not yet credited */
    struct buf pending;
};

static struct lane *find_lane(const struct tunnel *tunnel, uint32_t number)
{
    for (size_t i = 0; i < tunnel->lane_count; i++) {
        if (tunnel->lanes[i]->number == number)
            return tunnel->lanes[i];
    }
    return NULL;
}

static bool is_connection(const struct lane *lane)
{
    return lane->number > LANE_TERMINAL;
}

static bool must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static void tell(const struct lane *lane, enum frame_kind kind)
{
    tunnel_send(lane->tunnel, kind, lane->number, NULL, 0);
}

static bool is_drying_up(const struct lane *lane)
{
    return lane->tunnel->drying_up && !is_connection(lane);
}

static bool may_read(const struct lane *lane)
{
    return lane->reading && lane->credit > 0 && !tunnel_is_congested(lane->tunnel);
}

static void lane_read(struct lane *lane)
{
    char chunk[FRAME_MOST_DATA];
    size_t room = lane->credit < sizeof chunk ? lane->credit : sizeof chunk;
    ssize_t len = read(lane->watch.fd, chunk, room);
    if (len > 0) {
        lane->credit -= (size_t)len;
        tunnel_send(lane->tunnel, FRAME_DATA, lane->number, chunk, (size_t)len);
    } else if (len < 0 && !must_wait() && is_connection(lane)) {
        lane->reading = lane->writing = false;
        tell(lane, FRAME_RESET);
    } else if (len == 0 || !must_wait() || is_drying_up(lane)) {
        lane->reading = false;
        tell(lane, FRAME_SHUT);
    }
}

static void give_credit(struct lane *lane, size_t len)
{
    lane->owed += len;
    if (lane->owed < LANE_WINDOW / 4)
        return;
    uint32_t credit = htonl((uint32_t)lane->owed);
    tunnel_send(lane->tunnel, FRAME_CREDIT, lane->number, &credit, sizeof credit);
    lane->owed = 0;
}

static void lane_write(struct lane *lane)
{
    struct buf *pending = &lane->pending;
    ssize_t len = write(lane->watch.fd, pending->data,
                        pending->len < lane->most_write ? pending->len : lane->most_write);
    if (len < 0 && !must_wait()) {
        lane->writing = false;
        tell(lane, FRAME_DEAF);
    }
    if (len <= 0)
        return;
    buf_consume(pending, (size_t)len);
    if (pending->len == 0)
        buf_free(pending);
    give_credit(lane, (size_t)len);
}

static void lane_ready(void *owner, short happened)
{
    struct lane *lane = owner;
    if (may_read(lane) && happened != POLLOUT)
        lane_read(lane);
    if (lane->writing && lane->pending.len > 0 && (happened & ~POLLIN))
        lane_write(lane);
}

/* The standard descriptors are shared with other programs, so they cannot be made non-blocking. A
 * pipe that polls as writable takes PIPE_BUF bytes without waiting. */
static size_t safe_write_size(int fd)
{
    struct stat status;
    bool waits =
        !(fcntl(fd, F_GETFL) & O_NONBLOCK) && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode));
    return waits ? PIPE_BUF : LANE_WINDOW;
}

bool tunnel_add_lane(struct tunnel *tunnel, uint32_t number, int fd, enum lane_use use)
{
    if (fd < 0 || tunnel->lane_count == MOST_LANES || find_lane(tunnel, number)) {
        close_fd(&fd);
        tunnel_send(tunnel, FRAME_RESET, number, NULL, 0);
        return false;
    }
    struct lane *lane = xmalloc(sizeof *lane);
    *lane = (struct lane){.tunnel = tunnel,
                          .watch = {fd, 0, 0, lane_ready, lane},
                          .number = number,
                          .reading = use & LANE_READS,
                          .writing = use & LANE_WRITES,
                          .most_write = safe_write_size(fd),
                          .credit = LANE_WINDOW};
    tunnel->lanes[tunnel->lane_count++] = lane;
    loop_add(tunnel->loop, &lane->watch);
    return true;
}

static void lane_free(struct lane *lane)
{
    struct linger at_once = {.l_onoff = 1};
    if (lane->broken)
        (void)setsockopt(lane->watch.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    loop_remove(lane->tunnel->loop, &lane->watch);
    close_fd(&lane->watch.fd);
    buf_free(&lane->pending);
    free(lane);
}

/* Returns whether the lane goes on. */
static bool lane_update(struct lane *lane)
{
    if (lane->writing && lane->shut && lane->pending.len == 0) {
        lane->writing = false;
        if (is_connection(lane) && !lane->broken)
            (void)shutdown(lane->watch.fd, SHUT_WR);
    }
    lane->watch.events = (short)((may_read(lane) ? POLLIN : 0) |
                                 (lane->writing && lane->pending.len > 0 ? POLLOUT : 0));
    lane->watch.deadline = may_read(lane) && is_drying_up(lane) ? 1 : 0;
    return lane->reading || lane->writing;
}

static void update_lanes(struct tunnel *tunnel)
{
    size_t kept = 0;
    for (size_t i = 0; i < tunnel->lane_count; i++) {
        if (lane_update(tunnel->lanes[i]))
            tunnel->lanes[kept++] = tunnel->lanes[i];
        else
            lane_free(tunnel->lanes[i]);
    }
    tunnel->lane_count = kept;
}

static bool take_data(struct lane *lane, struct cursor data)
{
    if (!lane->writing || data.left == 0)
        return true;
    if (lane->shut || lane->pending.len + lane->owed + data.left > LANE_WINDOW)
        return false;
    const struct tunnel *tunnel = lane->tunnel;
    if (lane->number != LANE_TERMINAL || !tunnel->on_key) {
        buf_add(&lane->pending, data.at, data.left);
        return true;
    }
    for (size_t i = 0; i < data.left; i++) {
        if (tunnel->on_key(tunnel->owner, data.at[i]))
            give_credit(lane, 1);
        else
            buf_add_char(&lane->pending, (char)data.at[i]);
    }
    return true;
}

static bool take_credit(struct lane *lane, struct cursor payload)
{
    uint32_t credit = 0;
    if (!cursor_number(&payload, 4, &credit) || credit > LANE_WINDOW - lane->credit)
        return false;
    lane->credit += credit;
    return true;
}

static bool take_frame(struct tunnel *tunnel, const struct frame *frame)
{
    if (frame->kind > FRAME_RESET)
        return tunnel->on_frame(tunnel->owner, frame);
    /* Frames for a lane may still be on their way when it ends here. */
    struct lane *lane = find_lane(tunnel, frame->number);
    if (!lane)
        return true;
    if (frame->kind == FRAME_DATA)
        return take_data(lane, frame->payload);
    if (frame->kind == FRAME_CREDIT)
        return take_credit(lane, frame->payload);
    lane->shut |= frame->kind != FRAME_DEAF;
    lane->reading &= frame->kind == FRAME_SHUT;
    lane->broken |= frame->kind == FRAME_RESET && is_connection(lane);
    return true;
}

static void input_ready(void *owner, short happened)
{
    (void)happened;
    struct tunnel *tunnel = owner;
    struct buf *received = &tunnel->received;
    ssize_t len = read(tunnel->input.fd, buf_reserve(received, READ_BYTES), READ_BYTES);
    if (len <= 0) {
        tunnel->closed |= len == 0 || !must_wait();
        return;
    }
    buf_commit(received, (size_t)len);
    tunnel->heard_at = now_ms();
    struct cursor input = cursor_over(received->data, received->len);
    struct frame frame;
    int parsed = 0;
    do {
        parsed = frame_parse(&input, tunnel->most_payload, &frame);
    } while (parsed > 0 && take_frame(tunnel, &frame));
    buf_consume(received, received->len - input.left);
    if (parsed != 0 || tunnel->queued.len > MOST_QUEUED_BYTES)
        tunnel->closed = tunnel->violated = true;
}

/* If the other end is gone, the input says so, after the last of what it sent. */
static void output_ready(void *owner, short happened)
{
    (void)happened;
    struct tunnel *tunnel = owner;
    struct buf *queued = &tunnel->queued;
    ssize_t len = queued->len ? write(tunnel->output.fd, queued->data, queued->len) : 0;
    if (len > 0 || (len < 0 && !must_wait()))
        buf_consume(queued, len < 0 ? queued->len : (size_t)len);
}

void tunnel_open(struct tunnel *tunnel, int input, int output)
{
    (void)fcntl(input, F_SETFL, O_NONBLOCK);
    (void)fcntl(output, F_SETFL, O_NONBLOCK);
    tunnel->input = (struct watch){input, POLLIN, 0, input_ready, tunnel};
    tunnel->output = (struct watch){output, 0, 0, output_ready, tunnel};
    tunnel->lanes = xcalloc(MOST_LANES, sizeof(struct lane *));
    tunnel->heard_at = now_ms();
    loop_add(tunnel->loop, &tunnel->input);
    loop_add(tunnel->loop, &tunnel->output);
}

void tunnel_close(struct tunnel *tunnel)
{
    output_ready(tunnel, POLLOUT);
    for (size_t i = 0; i < tunnel->lane_count; i++)
        lane_free(tunnel->lanes[i]);
    tunnel->lane_count = 0;
    free(steal(tunnel->lanes));
    loop_remove(tunnel->loop, &tunnel->input);
    loop_remove(tunnel->loop, &tunnel->output);
    buf_free(&tunnel->received);
    buf_free(&tunnel->queued);
}

void tunnel_turn(struct tunnel *tunnel)
{
    update_lanes(tunnel);
    tunnel->input.events = tunnel->closed ? 0 : POLLIN;
    tunnel->output.events = tunnel->queued.len > 0 ? POLLOUT : 0;
    loop_turn(tunnel->loop);
    output_ready(tunnel, POLLOUT);
    update_lanes(tunnel);
}

void tunnel_send(struct tunnel *tunnel, enum frame_kind kind, uint32_t number, const void *payload,
                 size_t len)
{
    frame_write(&tunnel->queued, kind, number, payload, len);
}

bool tunnel_is_congested(const struct tunnel *tunnel)
{
    return tunnel->queued.len >= CONGESTED_BYTES;
}

int tunnel_lane_fd(const struct tunnel *tunnel, uint32_t number)
{
    const struct lane *lane = find_lane(tunnel, number);
    return lane ? lane->watch.fd : -1;
}

bool tunnel_is_delivering(const struct tunnel *tunnel, uint32_t first, uint32_t last)
{
    for (size_t i = 0; i < tunnel->lane_count; i++) {
        const struct lane *lane = tunnel->lanes[i];
        if (lane->writing && lane->number >= first && lane->number <= last)
            return true;
    }
    return false;
}
