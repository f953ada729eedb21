#include "inside/guest/relay.h"

#include "inside/resolver/network.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>

/* gVisor's terminals raise no signal for a key or a new size, so the monitor is asked to. */
static bool signal_foreground(const struct relay *relay, int number)
{
    struct job_signal order = {number, JOB_GROUP};
    return msg_send(relay->channel.fd, MSG_SIGNAL, &order, sizeof order) == 0;
}

/* Returns whether the key means a signal in the terminal's present modes, which is then raised. */
static bool take_key(void *owner, uint8_t key)
{
    static const struct {
        int index;
        int number;
    } meanings[] = {{VINTR, SIGINT}, {VQUIT, SIGQUIT}, {VSUSP, SIGTSTP}};
    struct relay *relay = owner;
    struct termios modes;
    /* Only a control character is worth the system call. */
    if (key == _POSIX_VDISABLE || (key >= ' ' && key != 0x7f) ||
        tcgetattr(tunnel_lane_fd(&relay->tunnel, LANE_TERMINAL), &modes) < 0 ||
        !(modes.c_lflag & ISIG))
        return false;
    for_each_in (meaning, meanings) {
        if (modes.c_cc[meaning->index] == key)
            return signal_foreground(relay, meaning->number);
    }
    return false;
}

static void resize(struct relay *relay, const struct winsize *size)
{
    if (ioctl(tunnel_lane_fd(&relay->tunnel, LANE_TERMINAL), TIOCSWINSZ, size) == 0 &&
        relay->start.head.kind.lacks_key_signals)
        (void)signal_foreground(relay, SIGWINCH);
}

static bool take_frame(void *owner, const struct frame *frame)
{
    struct relay *relay = owner;
    struct stream_request request;
    struct winsize size;
    struct error err = {0};
    if (frame->kind == FRAME_BYE)
        _exit(0);
    if (frame->kind == FRAME_START && start_read(frame->payload, &relay->start, &err) < 0)
        relay_fail(relay, &err);
    relay->started = true;
    if (frame->kind == FRAME_OPEN && frame_read(frame, &request, sizeof request))
        (void)tunnel_add_lane(&relay->tunnel, frame->number,
                              network_connect_inside(NULL, request.port), LANE_BOTH);
    if (frame->kind == FRAME_RESIZE && frame_read(frame, &size, sizeof size))
        resize(relay, &size);
    if (frame->kind != FRAME_CONTROL && frame->kind != FRAME_CHANNEL)
        return true;
    int socket = frame->kind == FRAME_CONTROL ? relay->control.fd : relay->channel.fd;
    return msg_send(socket, frame->number, frame->payload.at, frame->payload.left) == 0 ||
           errno == EPIPE || errno == EBADF || errno == ECONNRESET;
}

/* Closes the socket at its end. */
static bool receive(struct watch *watch, struct msg *msg)
{
    int received = msg_receive(watch->fd, msg);
    if (received == 0 || (received < 0 && errno != EMFILE))
        close_fd(&watch->fd);
    return received > 0;
}

static void open_lane(struct relay *relay, const void *request, size_t len, int stream)
{
    tunnel_send(&relay->tunnel, FRAME_OPEN, relay->next_lane, request, len);
    (void)tunnel_add_lane(&relay->tunnel, relay->next_lane, stream, LANE_BOTH);
    relay->next_lane += 2;
}

static void control_ready(void *owner, short happened)
{
    (void)happened;
    struct relay *relay = owner;
    automsg struct msg msg = {0};
    if (!receive(&relay->control, &msg) || msg.body.len > FRAME_MOST_DATA)
        return;
    if (msg.type != MSG_SERVICE) {
        tunnel_send(&relay->tunnel, FRAME_CONTROL, msg.type, msg.body.data, msg.body.len);
        return;
    }
    struct stream_request request;
    memset(&request, 0, sizeof request);
    request.kind = STREAM_SERVICE;
    request.port = (uint8_t)*buf_text(&msg.body);
    (void)fcntl(msg.fds[0], F_SETFL, O_NONBLOCK);
    open_lane(relay, &request, sizeof request, steal_fd(&msg.fds[0]));
}

static void channel_ready(void *owner, short happened)
{
    (void)happened;
    struct relay *relay = owner;
    automsg struct msg msg = {0};
    if (!receive(&relay->channel, &msg))
        return;
    tunnel_send(&relay->tunnel, FRAME_CHANNEL, msg.type, msg.body.data, msg.body.len);
    if (msg.type == MSG_TERMINAL && msg.fd_count == 1) {
        (void)fcntl(msg.fds[0], F_SETFL, O_NONBLOCK);
        (void)tunnel_add_lane(&relay->tunnel, LANE_TERMINAL, steal_fd(&msg.fds[0]), LANE_BOTH);
    }
}

static void streams_ready(void *owner, short happened)
{
    (void)happened;
    struct relay *relay = owner;
    automsg struct msg msg = {0};
    if (receive(&relay->streams, &msg) && msg.type == MSG_STREAM && msg.fd_count == 1)
        open_lane(relay, msg.body.data, msg.body.len, steal_fd(&msg.fds[0]));
}

static void pulse(void *owner, short happened)
{
    (void)happened;
    struct relay *relay = owner;
    if (!tunnel_is_congested(&relay->tunnel))
        tunnel_send(&relay->tunnel, FRAME_ALIVE, 0, NULL, 0);
    relay->pulse.deadline = now_ms() + ALIVE_EVERY_MS;
}

int relay_greet(struct relay *relay, int input, int output, struct error *err)
{
    relay->tunnel = (struct tunnel){.loop = &relay->loop,
                                    .most_payload = MSG_MOST_BYTES,
                                    .on_frame = take_frame,
                                    .owner = relay};
    relay->control = (struct watch){-1, 0, 0, control_ready, relay};
    relay->channel = (struct watch){-1, 0, 0, channel_ready, relay};
    relay->streams = (struct watch){-1, 0, 0, streams_ready, relay};
    relay->pulse = (struct watch){-1, 0, 0, pulse, relay};
    relay->next_lane = LANE_FIRST_OF_GUEST;
    tunnel_open(&relay->tunnel, input, output);
    pulse(relay, 0);
    while (!relay->started && !relay->tunnel.closed)
        tunnel_turn(&relay->tunnel);
    return relay->started ? 0 : fail(err, "the supervisor is gone");
}

static _Noreturn void *serve(void *argument)
{
    struct relay *relay = argument;
    tunnel_send(&relay->tunnel, FRAME_READY, 0, NULL, 0);
    while (!relay->tunnel.closed) {
        relay->control.events = relay->channel.events = relay->streams.events =
            tunnel_is_congested(&relay->tunnel) ? 0 : POLLIN;
        if (!relay->ended && relay->control.fd < 0 && relay->channel.fd < 0 &&
            relay->streams.fd < 0) {
            relay->ended = relay->tunnel.drying_up = true;
            tunnel_send(&relay->tunnel, FRAME_END, 0, NULL, 0);
        }
        tunnel_turn(&relay->tunnel);
    }
    _exit(EXIT_BAWN);
}

static int open_standard(struct relay *relay, int fd)
{
    const struct start_head *head = &relay->start.head;
    if (head->setting.on_terminal[fd])
        return 0;
    if (fd == STDERR_FILENO && head->errors_with_output)
        return dup2(STDOUT_FILENO, fd);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    bool input = fd == STDIN_FILENO;
    autoclose int commands = ends[!input];
    (void)fcntl(ends[input], F_SETFL, O_NONBLOCK);
    (void)tunnel_add_lane(&relay->tunnel, (uint32_t)fd, ends[input],
                          input ? LANE_WRITES : LANE_READS);
    return dup2(commands, fd);
}

int relay_begin(struct relay *relay, struct error *err)
{
    struct watch *watches[] = {&relay->control, &relay->channel, &relay->streams};
    struct start_descriptors *given = &relay->start.head.descriptors;
    int *inits[] = {&given->events, &given->channel, &given->streams};
    for (int i = 0; i < (int)ARRAY_LEN(watches); i++) {
        int ends[2];
        if (open_standard(relay, i) < 0 || msg_pair(ends) < 0)
            return fail_errno(err, "cannot connect the guest's parts");
        watches[i]->fd = ends[0];
        *inits[i] = ends[1];
        loop_add(&relay->loop, watches[i]);
    }
    given->orders = given->events;
    loop_add(&relay->loop, &relay->pulse);
    relay->tunnel.on_key = relay->start.head.kind.lacks_key_signals ? take_key : NULL;
    /* What the gateway provides is part of the guest's files and of `start`. */
    if (job_send_start(relay->control.fd, &relay->start.environment) < 0 ||
        thread_start_small(&relay->thread, serve, relay) < 0)
        return fail_errno(err, "cannot start the guest's relay");
    return 0;
}

void relay_fail(struct relay *relay, const struct error *err)
{
    struct buf frame = {0};
    frame_write(&frame, FRAME_CONTROL, MSG_FAIL, err, sizeof *err);
    int output = relay->tunnel.output.fd;
    char byte = 0;
    /* A machine that stops at once may lose what it wrote. */
    (void)fcntl(output, F_SETFL, 0);
    (void)fcntl(relay->tunnel.input.fd, F_SETFL, 0);
    if (write_all(output, frame.data, frame.len) == 0) {
        while (read(relay->tunnel.input.fd, &byte, 1) > 0) {
        }
    }
    _exit(EXIT_BAWN);
}

void relay_finish(struct relay *relay)
{
    const struct start_descriptors *given = &relay->start.head.descriptors;
    (void)shutdown(given->events, SHUT_WR);
    (void)shutdown(given->channel, SHUT_WR);
    (void)shutdown(given->streams, SHUT_WR);
    (void)pthread_join(relay->thread, NULL);
    _exit(EXIT_BAWN);
}
