#include "run/join.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/unix_address.h"
#include "run/ending.h"
#include "sandbox/descriptors.h"
#include "sandbox/front.h"
#include "sandbox/order.h"
#include "settings/dirs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/un.h>

enum {
    LONGEST_NAME = 64,
    MOST_TRIES = 200,
    PAUSE_BETWEEN_TRIES_US = 1000,
    MOST_LOG_BYTES = 1 << 20,
};

struct address {
    struct sockaddr_un unix_address;
    socklen_t len;
};

/* An abstract address: it leaves nothing on disk, binding it elects one keeper, and no sandbox can
 * reach it, as each has its own network namespace. Any user can, so both ends check the uid. */
static int make_address(const char *name, struct address *address, struct error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t len = strlen(name);
    if (len == 0 || len > LONGEST_NAME || strspn(name, allowed) != len) {
        error_set(err, 0, "--name %s is not a name", name);
        return fail_with_fix(err, "use up to %d letters, digits, '.', '_' and '-'", LONGEST_NAME);
    }
    autofree char *state = settings_state_path("");
    autofree char *text =
        xasprintf("@bawn/%u/%016llx/%s", geteuid(),
                  (unsigned long long)text_digest(text_digest(0, BAWN_VERSION), state), name);
    address->len = unix_address(text, &address->unix_address);
    return 0;
}

static _Noreturn void become_keeper(const struct join *join, int listener, int log)
{
    struct error err = {0};
    autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct keeper *keeper = NULL;
    if (setsid() < 0 || null < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_BAWN);
    if (descriptors_keep(&listener, 1, &err) == 0)
        keeper = keeper_new(listener, join->request_digest, join->idle_ms, &err);
    if (!keeper) {
        (void)dprintf(STDERR_FILENO, "bawn: %s\n", err.text);
        _exit(EXIT_BAWN);
    }
    /* The listener closes only now, so whoever sees that finds the log complete. */
    _exit(join->keep(join->context, keeper_run(keeper)));
}

/* Returns 0 without a log if another process was first. */
static int start_keeper(const struct join *join, const struct address *address, int client,
                        int *log)
{
    const struct sockaddr *where = (const struct sockaddr *)&address->unix_address;
    autoclose int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, where, address->len) < 0)
        return errno == EADDRINUSE ? 0 : -1;
    *log = memfd_create("bawn-keeper", MFD_CLOEXEC);
    if (*log < 0 || listen(listener, SOMAXCONN) < 0 || connect(client, where, address->len) < 0)
        return -1;
    pid_t keeper = fork();
    if (keeper == 0)
        become_keeper(join, listener, *log);
    return keeper < 0 ? -1 : 0;
}

static void copy_log(int log, struct buf *summary)
{
    struct error ignored;
    if (log >= 0 && read_file(AT_FDCWD, fd_path(log).text, MOST_LOG_BYTES, summary, &ignored) < 0)
        buf_printf(summary, "bawn: %s\n", ignored.text);
}

/* Returns a socket to the keeper. A keeper that this call started reports through the summary. */
static int reach_keeper(const struct join *join, struct keeper_welcome *welcome,
                        struct run_result *result)
{
    struct error *err = &result->failure;
    struct address address;
    if (make_address(join->name, &address, err) < 0)
        return -1;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        autoclose int log = -1;
        autoclose int client = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        bool connected =
            connect(client, (struct sockaddr *)&address.unix_address, address.len) == 0;
        if (!connected && (errno != ECONNREFUSED || start_keeper(join, &address, client, &log) < 0))
            return fail_errno(err, "cannot reach the sandbox named %s", join->name);
        if (connected && !peer_is_user(client, geteuid())) {
            error_set(err, 0, "another user holds the address of the sandbox named %s", join->name);
            return fail_with_fix(err, "choose another --name");
        }
        automsg struct msg msg = {0};
        bool welcomed = (connected || log >= 0) && msg_receive(client, &msg) > 0 &&
                        msg_read(&msg, welcome, sizeof *welcome) == 0;
        copy_log(log, &result->summary);
        if (welcomed)
            return steal_fd(&client);
        if (log >= 0)
            return result->summary.len ? -1 : fail(err, "the named sandbox ended as it started");
        /* Another process's keeper is just starting, or just ending. */
        (void)usleep(PAUSE_BETWEEN_TRIES_US);
    }
    return fail(err, "the sandbox named %s does not take commands", join->name);
}

/* Returns the front's end of the channel. */
static int send_order(const struct join *join, int keeper, const struct job_setting *setting,
                      struct error *err)
{
    struct order order = {.setting = *setting, .directory = getcwd(NULL, 0)};
    for (char *const *argument = join->argv; *argument; argument++)
        strv_add(&order.argv, *argument);
    for (char **variable = environ; *variable; variable++)
        strv_add(&order.environment, *variable);
    int ends[2] = {-1, -1};
    autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int result = !order.directory || null < 0 ? -1 : msg_pair(ends);
    /* The user's terminal stays outside; the monitor puts a new one in its place. */
    int fds[ORDER_FDS] = {[ORDER_CHANNEL] = ends[1]};
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fds[fd] = setting->on_terminal[fd] ? null : fd;
    if (result < 0 || order_send(keeper, &order, fds) < 0) {
        error_set(err, errno, "cannot pass the command to the sandbox named %s", join->name);
        close_fd(&ends[0]);
    }
    order_free(&order);
    close_fd(&ends[1]);
    return ends[0];
}

static void take_leave(const struct join *join, int keeper, bool timed_out,
                       struct run_result *result)
{
    struct keeper_farewell farewell = {result->exit_status, join->idle_ms, timed_out};
    automsg struct msg msg = {0};
    (void)(msg_send(keeper, MSG_STATUS, &farewell, sizeof farewell) < 0);
    if (msg_receive(keeper, &msg) > 0)
        buf_add(&result->summary, msg.body.data, msg.body.len);
}

void join_command(const struct join *join, struct run_result *result)
{
    *result = (struct run_result){.exit_status = EXIT_BAWN};
    struct keeper_welcome welcome = {0};
    if (descriptors_check_standard(&result->failure) < 0)
        return;
    autoclose int keeper = reach_keeper(join, &welcome, result);
    struct loop loop = {0};
    struct front front;
    struct job_setting setting;
    if (keeper < 0 || front_open(&front, &loop, &setting, &result->failure) < 0)
        return;
    if (join->request_digest != 0 && join->request_digest != welcome.request_digest)
        buf_printf(&result->summary,
                   "bawn: the sandbox named %s keeps the rules that it was started with; this "
                   "command's options differ and were not applied\n",
                   join->name);
    int channel = send_order(join, keeper, &setting, &result->failure);
    if (channel >= 0) {
        front_attach(&front, channel, welcome.timeout_ms);
        front_start(&front);
        while (!front.ended)
            loop_turn(&loop);
        if (ending_take(&front, result) && result->failure.text[0] == '\0')
            error_set(&result->failure, 0, "the sandbox named %s lost the command", join->name);
    }
    front_close(&front);
    loop_free(&loop);
    take_leave(join, keeper, front.timed_out, result);
}
