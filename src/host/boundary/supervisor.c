#include "host/boundary/supervisor.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/descriptors.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/stream.h"
#include "lib/protocol/tunnel.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum {
    MOST_DRAIN_MS = 3000,
    SHOWN_BYTES = 600,
};

struct published_port {
    struct watch watch;
    struct supervisor *supervisor;
    uint16_t port;
};

struct supervisor {
    const struct supervision *config;
    const struct launch *launch;
    struct tunnel tunnel;
    struct watch control;
    struct watch channel;
    struct watch resizes;
    struct watch timer;
    struct published_port *ports;
    uint32_t next_lane;
    bool greeted;
    bool started;
    bool has_terminal;
    bool has_status;
    int status;
    int64_t ended_at;
    bool abandoned; /* by the launcher */
};

int supervisor_detach(struct supervision *supervision, struct error *err)
{
    const struct launch *launch = supervision->launch;
    launch_raise_file_limit(launch);
    if (setsid() < 0)
        return fail_errno(err, "cannot start a session for the sandbox");
    if (descriptors_keep(launch->inherited, launch->inherited_count, err) < 0)
        return -1;
    int log = supervision->log = memfd_create("bawn-log", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (log < 0 || ftruncate(log, SUPERVISOR_LOG_BYTES) < 0 ||
        fcntl(log, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return fail_errno(err, "cannot create a file in memory");
    return 0;
}

void supervisor_quote_log(int log, struct error *err)
{
    char tail[SHOWN_BYTES];
    off_t end = lseek(log, 0, SEEK_CUR);
    off_t start = end > SHOWN_BYTES ? end - SHOWN_BYTES : 0;
    ssize_t len = end > 0 ? pread(log, tail, (size_t)(end - start), start) : 0;
    autofree char *text = xstrndup(tail, len > 0 ? (size_t)len : 0);
    autostrv struct strv lines = {0};
    strv_split(&lines, text, "\r\n");
    autobuf struct buf whole = {0};
    buf_add_text(&whole, err->text);
    for (size_t i = start > 0 && lines.count > 1; i < lines.count; i++) {
        buf_add_text(&whole, whole.len == strlen(err->text) ? ": " : "; ");
        text_escape(&whole, lines.items[i], strlen(lines.items[i]));
    }
    (void)snprintf(err->text, sizeof err->text, "%s", whole.data);
}

void supervisor_obey_early(const struct launch *launch)
{
    automsg struct msg msg = {0};
    struct job_signal order = {0};
    if (msg_receive(launch->channel, &msg) <= 0)
        _exit(EXIT_BAWN);
    if (msg.type != MSG_SIGNAL || msg_read(&msg, &order, sizeof order) < 0)
        return;
    int number = order.number;
    int status = W_EXITCODE(0, number);
    if ((number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP) &&
        !sigismember(&launch->setting.ignored, number))
        _exit(msg_send(launch->channel, MSG_STATUS, &status, sizeof status) < 0);
}

static bool errors_go_with_output(void)
{
    struct stat output;
    struct stat errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           same_inode(&output, &errors);
}

static void send_start(struct supervisor *supervisor)
{
    const struct launch *launch = supervisor->launch;
    struct start_head head;
    memset(&head, 0, sizeof head);
    head.kind = supervisor->config->kind;
    head.kind.uid = supervisor->config->provisions.uid;
    head.kind.gid = supervisor->config->provisions.gid;
    head.setting = launch->setting;
    head.watch_reads = launch->watch_reads;
    head.proxy_ports = launch->proxy_ports;
    head.errors_with_output = errors_go_with_output();
    autobuf struct buf payload = {0};
    struct strv environment = supervisor->config->provisions.environment;
    start_write(&payload, &(struct start){head, .argv = launch->argv, .environment = environment},
                launch->policy);
    tunnel_send(&supervisor->tunnel, FRAME_START, 0, payload.data, payload.len);
    supervisor->greeted = true;
}

static void give_standard(struct supervisor *supervisor)
{
    bool shared = errors_go_with_output();
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (supervisor->launch->setting.on_terminal[fd])
            continue;
        if (fd != STDERR_FILENO || !shared)
            (void)tunnel_add_lane(&supervisor->tunnel, (uint32_t)fd,
                                  fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
                                  fd == STDIN_FILENO ? LANE_READS : LANE_WRITES);
        descriptor_release(fd);
    }
    supervisor->started = true;
}

static void resized(void *owner, short happened)
{
    (void)happened;
    struct supervisor *supervisor = owner;
    struct signalfd_siginfo info;
    struct winsize size;
    if (read(supervisor->resizes.fd, &info, sizeof info) > 0 &&
        ioctl(tunnel_lane_fd(&supervisor->tunnel, LANE_TERMINAL), TIOCGWINSZ, &size) == 0)
        tunnel_send(&supervisor->tunnel, FRAME_RESIZE, 0, &size, sizeof size);
}

/* The launcher gets a terminal that changes no byte, since the guest's has the line discipline. It
 * becomes this session's, so that a new size raises SIGWINCH here. */
static bool open_terminal(struct supervisor *supervisor)
{
    const struct job_setting *setting = &supervisor->launch->setting;
    if (!setting->has_terminal || supervisor->has_terminal)
        return false;
    supervisor->has_terminal = true;
    struct termios raw = setting->modes;
    cfmakeraw(&raw);
    sigset_t wanted;
    (void)sigemptyset(&wanted);
    (void)sigaddset(&wanted, SIGWINCH);
    supervisor->resizes.fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    autoclose int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return false;
    autoclose int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    return slave >= 0 && tcsetattr(slave, TCSANOW, &raw) == 0 &&
           ioctl(slave, TIOCSWINSZ, &setting->size) == 0 && ioctl(slave, TIOCSCTTY, 0) == 0 &&
           msg_send_fds(supervisor->launch->channel, MSG_TERMINAL, NULL, 0, &master, 1) == 0 &&
           tunnel_add_lane(&supervisor->tunnel, LANE_TERMINAL, steal_fd(&slave), LANE_BOTH);
}

static bool pass_on(struct supervisor *supervisor, int socket, const struct frame *frame)
{
    if (msg_send(socket, frame->number, frame->payload.at, frame->payload.left) < 0)
        supervisor->abandoned = true;
    return true;
}

/* The last status is held back until the output has been delivered. */
static bool take_job_message(struct supervisor *supervisor, const struct frame *frame)
{
    int channel = supervisor->launch->channel;
    int status = 0;
    if (frame->number == MSG_TERMINAL)
        return open_terminal(supervisor);
    if (frame->number == MSG_FAIL)
        return pass_on(supervisor, channel, frame);
    if (frame->number != MSG_STATUS || !frame_read(frame, &status, sizeof status))
        return false;
    if (WIFSTOPPED(status))
        return pass_on(supervisor, channel, frame);
    supervisor->has_status = true;
    supervisor->status = status;
    return true;
}

/* The gateway judges the request, as it does one from the native boundary's init. */
static bool open_stream(struct supervisor *supervisor, const struct frame *frame)
{
    struct stream_request request;
    if (frame->number < LANE_FIRST_OF_GUEST || frame->number % 2 != LANE_FIRST_OF_GUEST % 2 ||
        !frame_read(frame, &request, sizeof request))
        return false;
    int ends[2] = {-1, -1};
    (void)socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends);
    autoclose int client = ends[1];
    const struct launch *launch = supervisor->launch;
    if (tunnel_add_lane(&supervisor->tunnel, frame->number, ends[0], LANE_BOTH) &&
        (request.kind == STREAM_SERVICE
             ? msg_send_fds(launch->control, MSG_SERVICE, &(uint8_t){(uint8_t)request.port}, 1,
                            &client, 1)
             : msg_send_fds(launch->streams, MSG_STREAM, &request, sizeof request, &client, 1)) < 0)
        tunnel_send(&supervisor->tunnel, FRAME_RESET, frame->number, NULL, 0);
    return true;
}

static bool take_frame(void *owner, const struct frame *frame)
{
    struct supervisor *supervisor = owner;
    switch (frame->kind) {
    case FRAME_ALIVE:
        if (!supervisor->greeted)
            send_start(supervisor);
        return true;
    case FRAME_READY:
        if (!supervisor->greeted || supervisor->started)
            return false;
        give_standard(supervisor);
        return true;
    case FRAME_CONTROL:
        /* These have lost the socket for their answer, so the guard takes them as refused. */
        return frame->number == MSG_EDIT || frame->number == MSG_REFRESH ||
               frame->number == MSG_GIT || frame->number == MSG_ACL ||
               ((frame->number == MSG_EVENT || frame->number == MSG_FAIL ||
                 frame->number == MSG_CLAIM || frame->number == MSG_UNTRACKED) &&
                pass_on(supervisor, supervisor->launch->control, frame));
    case FRAME_CHANNEL:
        return supervisor->started && take_job_message(supervisor, frame);
    case FRAME_OPEN:
        return supervisor->started && open_stream(supervisor, frame);
    case FRAME_END:
        supervisor->ended_at = supervisor->ended_at ? supervisor->ended_at : now_ms();
        return true;
    default:
        return false;
    }
}

static void control_ready(void *owner, short happened)
{
    (void)happened;
    struct supervisor *supervisor = owner;
    automsg struct msg msg = {0};
    supervisor->abandoned |= msg_receive(supervisor->control.fd, &msg) <= 0;
    struct error err;
    struct covers *covers = supervisor->config->covers;
    if (covers && (msg.type == MSG_PROVIDE_FILE || msg.type == MSG_PROVIDE_HIDE) &&
        (covers_obey(covers, &msg, &err) < 0 || covers_refresh(covers, -1, &err) < 0))
        launch_fail(supervisor->launch, &err);
    /* The gateway has the new rules in any case, and it is the one that enforces them. */
    if (msg.type == MSG_POLICY)
        tunnel_send(&supervisor->tunnel, FRAME_CONTROL, MSG_POLICY, msg.body.data, msg.body.len);
}

static void channel_ready(void *owner, short happened)
{
    (void)happened;
    struct supervisor *supervisor = owner;
    automsg struct msg msg = {0};
    if (!supervisor->started)
        supervisor_obey_early(supervisor->launch);
    else if (msg_receive(supervisor->channel.fd, &msg) <= 0)
        supervisor->abandoned = true;
    else
        tunnel_send(&supervisor->tunnel, FRAME_CHANNEL, msg.type, msg.body.data, msg.body.len);
}

static void published_port_ready(void *owner, short happened)
{
    (void)happened;
    const struct published_port *port = owner;
    struct supervisor *supervisor = port->supervisor;
    int client = accept4(port->watch.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    uint32_t lane = supervisor->next_lane;
    supervisor->next_lane += 2;
    struct stream_request request;
    memset(&request, 0, sizeof request);
    request.port = port->port;
    if (client >= 0 && tunnel_add_lane(&supervisor->tunnel, lane, client, LANE_BOTH))
        tunnel_send(&supervisor->tunnel, FRAME_OPEN, lane, &request, sizeof request);
}

static void wake(void *owner, short happened)
{
    (void)owner;
    (void)happened;
}

/* Nothing is sent before FRAME_READY. */
static void update_interest(struct supervisor *supervisor)
{
    supervisor->control.events = supervisor->started ? POLLIN : POLLRDHUP;
    for (size_t i = 0; i < supervisor->launch->published_count; i++)
        supervisor->ports[i].watch.events = supervisor->started ? POLLIN : 0;
}

/* Returns 1 when the run is over, and 0 after setting the time at which to look again. */
static int take_stock(struct supervisor *supervisor, struct error *err)
{
    const struct tunnel *tunnel = &supervisor->tunnel;
    int64_t patience = supervisor->config->patience_ms;
    int64_t now = now_ms();
    supervisor->timer.deadline = patience ? tunnel->heard_at + patience : 0;
    if (supervisor->abandoned)
        return fail(err, "the launcher is gone");
    if (tunnel->violated)
        return fail(err, "the guest sent something that it had no right to, and was ended");
    if (supervisor->ended_at && !tunnel_is_delivering(tunnel, STDOUT_FILENO, LANE_TERMINAL)) {
        supervisor->timer.deadline = supervisor->ended_at + MOST_DRAIN_MS;
        if (!supervisor->has_status)
            return fail(err, "the guest ended without the command's status");
        if (now >= supervisor->timer.deadline ||
            !tunnel_is_delivering(tunnel, LANE_FIRST_OF_HOST, UINT32_MAX))
            return 1;
    }
    if (tunnel->closed)
        return fail(err, supervisor->started ? "the guest ended before its command did"
                                             : "the guest did not start");
    struct pollfd unread = {.fd = tunnel->input.fd, .events = POLLIN};
    if (patience && now >= tunnel->heard_at + patience && poll(&unread, 1, 0) == 0)
        return fail(err, "the guest hangs: it has said nothing for %d s", (int)(patience / 1000));
    return 0;
}

int supervise(struct supervision *supervision, struct error *err)
{
    const struct launch *launch = supervision->launch;
    struct loop *loop = &supervision->loop;
    autofree struct published_port *ports = xcalloc(launch->published_count, sizeof *ports);
    struct supervisor supervisor = {
        .config = supervision,
        .launch = launch,
        .tunnel = {.loop = loop,
                   .most_payload = FRAME_MOST_DATA,
                   .on_frame = take_frame,
                   .owner = &supervisor},
        .control = {launch->control, 0, 0, control_ready, &supervisor},
        .channel = {launch->channel, POLLIN, 0, channel_ready, &supervisor},
        .resizes = {-1, POLLIN, 0, resized, &supervisor},
        .timer = {-1, 0, 0, wake, NULL},
        .ports = ports,
        .next_lane = LANE_FIRST_OF_HOST,
    };
    /* It has the launcher's memory and the user's descriptors, beside programs that a guest faces.
     */
    (void)prctl(PR_SET_DUMPABLE, 0);
    tunnel_open(&supervisor.tunnel, supervision->channel, supervision->channel);
    loop_add(loop, &supervisor.control);
    loop_add(loop, &supervisor.channel);
    loop_add(loop, &supervisor.resizes);
    loop_add(loop, &supervisor.timer);
    for (size_t i = 0; i < launch->published_count; i++) {
        struct watch watch = {launch->published[i].listener, 0, 0, published_port_ready, &ports[i]};
        ports[i] = (struct published_port){watch, &supervisor, launch->published[i].port};
        loop_add(loop, &ports[i].watch);
    }
    int result = 0;
    while ((result = take_stock(&supervisor, err)) == 0) {
        update_interest(&supervisor);
        tunnel_turn(&supervisor.tunnel);
    }
    tunnel_send(&supervisor.tunnel, FRAME_BYE, 0, NULL, 0);
    tunnel_close(&supervisor.tunnel);
    close_fd(&supervisor.resizes.fd);
    if (result > 0 &&
        msg_send(launch->channel, MSG_STATUS, &supervisor.status, sizeof supervisor.status) < 0)
        return fail_errno(err, "the launcher is gone");
    return result < 0 ? -1 : 0;
}
