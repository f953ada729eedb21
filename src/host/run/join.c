#include "host/run/join.h"

#include "host/run/ending.h"
#include "host/run/named_server.h"
#include "host/sandbox/job_control.h"
#include "host/settings/dirs.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/confine/descriptors.h"
#include "lib/protocol/job_request.h"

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

/* An abstract address: it leaves nothing on disk, binding it elects one server, and no sandbox can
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

/* Equal for equal options and 0 for none, so that a command which asks for other rules can be told.
 */
static uint64_t digest_request(const struct settings_request *request)
{
    if (settings_request_is_plain(request))
        return 0;
    uint64_t digest = text_digest(0, request->workspace ? request->workspace : "");
    const struct strv *lists[] = {&request->files, &request->tools, &request->profiles};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for_each_string (item, lists[i])
            digest = text_digest(digest + i, *item);
    }
    for (size_t i = 0; i < request->flag_count; i++)
        digest = text_digest(digest + request->flags[i].key, request->flags[i].value);
    return digest;
}

/* What it prints to stderr reaches the user who started it. */
static _Noreturn void become_named_server(const struct join *join, int listener, int log)
{
    struct error err = {0};
    autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (setsid() < 0 || null < 0 || dup2(null, STDOUT_FILENO) < 0 || dup2(log, STDERR_FILENO) < 0)
        _exit(EXIT_BAWN);
    int status = descriptors_keep(&listener, 1, &err);
    /* The listener closes only at the end, so whoever sees that finds the log complete. */
    if (status == 0)
        status = named_server_run(join->settings, listener, digest_request(join->settings),
                                  join->idle_ms, &err);
    if (status < 0)
        (void)dprintf(STDERR_FILENO, "bawn: %s\n", err.text);
    _exit(status < 0 ? EXIT_BAWN : status);
}

/* Returns 0 without a log if another process was first. */
static int start_named_server(const struct join *join, const struct address *address, int client,
                              int *log)
{
    const struct sockaddr *where = (const struct sockaddr *)&address->unix_address;
    autoclose int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || bind(listener, where, address->len) < 0)
        return errno == EADDRINUSE ? 0 : -1;
    *log = memfd_create("bawn-log", MFD_CLOEXEC);
    if (*log < 0 || listen(listener, SOMAXCONN) < 0 || connect(client, where, address->len) < 0)
        return -1;
    pid_t server = fork();
    if (server == 0)
        become_named_server(join, listener, *log);
    return server < 0 ? -1 : 0;
}

/* Returns a socket to the server. A server that this call started reports through the summary. */
static int reach_named_server(const struct join *join, struct named_server_welcome *welcome,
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
        if (!connected &&
            (errno != ECONNREFUSED || start_named_server(join, &address, client, &log) < 0))
            return fail_errno(err, "cannot reach the sandbox named %s", join->name);
        if (connected && !peer_is_user(client, geteuid())) {
            error_set(err, 0, "another user holds the address of the sandbox named %s", join->name);
            return fail_with_fix(err, "choose another --name");
        }
        automsg struct msg msg = {0};
        bool welcomed = (connected || log >= 0) && msg_receive(client, &msg) > 0 &&
                        msg_read(&msg, welcome, sizeof *welcome) == 0;
        struct error unread;
        if (log >= 0 &&
            read_file(AT_FDCWD, fd_path(log).text, MOST_LOG_BYTES, &result->summary, &unread) < 0)
            buf_printf(&result->summary, "bawn: %s\n", unread.text);
        if (welcomed)
            return steal_fd(&client);
        if (log >= 0)
            return result->summary.len ? -1 : fail(err, "the named sandbox ended as it started");
        /* Another process's server is just starting, or just ending. */
        (void)usleep(PAUSE_BETWEEN_TRIES_US);
    }
    return fail(err, "the sandbox named %s does not take commands", join->name);
}

/* Returns the launcher's end of the channel. */
static int send_job_request(const struct join *join, int server, const struct job_setting *setting,
                            struct error *err)
{
    struct job_request job_request = {.setting = *setting, .directory = getcwd(NULL, 0)};
    strv_extend(&job_request.argv, join->argv);
    strv_extend(&job_request.environment, environ);
    int ends[2] = {-1, -1};
    autoclose int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int result = !job_request.directory || null < 0 ? -1 : msg_pair(ends);
    /* The user's terminal stays outside; the monitor puts a new one in its place. */
    int fds[JOB_REQUEST_FDS] = {[JOB_REQUEST_CHANNEL] = ends[1]};
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        fds[fd] = setting->on_terminal[fd] ? null : fd;
    if (result < 0 || job_request_send(server, &job_request, fds) < 0) {
        error_set(err, errno, "cannot pass the command to the sandbox named %s", join->name);
        close_fd(&ends[0]);
    }
    job_request_free(&job_request);
    close_fd(&ends[1]);
    return ends[0];
}

static void join_command(const struct join *join, struct run_result *result)
{
    struct named_server_welcome welcome = {0};
    if (descriptors_check_standard(&result->failure) < 0)
        return;
    autoclose int server = reach_named_server(join, &welcome, result);
    struct loop loop = {0};
    struct job_control job_control;
    struct job_setting setting;
    if (server < 0 || job_control_open(&job_control, &loop, &setting, &result->failure) < 0)
        return;
    uint64_t digest = digest_request(join->settings);
    if (digest != 0 && digest != welcome.request_digest)
        buf_printf(&result->summary,
                   "bawn: the sandbox named %s keeps the rules that it was started with; this "
                   "command's options differ and were not applied\n",
                   join->name);
    int channel = send_job_request(join, server, &setting, &result->failure);
    if (channel >= 0) {
        job_control_attach(&job_control, channel, welcome.timeout_ms);
        job_control_start(&job_control);
        while (!job_control.ended)
            loop_turn(&loop);
        if (ending_take(&job_control, result) && result->failure.text[0] == '\0')
            error_set(&result->failure, 0, "the sandbox named %s lost the command", join->name);
    }
    job_control_close(&job_control);
    loop_free(&loop);
    struct named_server_job_end job_end = {result->exit_status, join->idle_ms,
                                           job_control.timed_out};
    automsg struct msg summary = {0};
    (void)!msg_send(server, MSG_STATUS, &job_end, sizeof job_end);
    if (msg_receive(server, &summary) > 0)
        buf_add(&result->summary, summary.body.data, summary.body.len);
}

int join_requested(const struct join *join)
{
    struct run_result result = {.exit_status = EXIT_BAWN};
    if (settings_check_managed(&result.failure) == 0)
        join_command(join, &result);
    return run_conclude(&result);
}
