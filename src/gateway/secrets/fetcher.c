#include "gateway/secrets/fetcher.h"

#include "gateway/secrets/command.h"
#include "gateway/secrets/exposure.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

enum {
    STOP_SOCKET = 3, /* the fetcher's end of the socket */
    FIRST_RETRY_MS = 1000,
    LONGEST_RETRY_MS = 60000,
    /* poll() does not count the time that the machine sleeps, and expiry does. */
    LONGEST_NAP_MS = 2000,
    /* A value is read again when this share of its lifetime is over, so none is sent stale. */
    RENEW_AT_PERCENT = 90,
};

/* Followed by the value, or by a struct error. */
struct result_head {
    uint32_t index;
    uint32_t failed;
};

struct schedule {
    int64_t due; /* INT64_MAX for never */
    int64_t retry;
};

static int64_t boot_ms(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool fetch_and_send(const struct policy *policy, const struct secret_settings *source,
                           size_t index)
{
    autowipe struct buf value = {0};
    struct error err = {0};
    const char *file = source->source_file;
    int result = file ? read_private_file(policy, file, &value, &err)
                      : command_output(policy, source->source_command, STOP_SOCKET, &value, &err);
    struct result_head head = {.index = (uint32_t)index, .failed = result < 0};
    autowipe struct buf body = {0};
    buf_add(&body, &head, sizeof head);
    buf_add_bytes(&body, head.failed ? cursor_over(&err, sizeof err) : bytes_of_buf(&value));
    if (msg_send(STOP_SOCKET, MSG_SECRET, body.data, body.len) < 0)
        _exit(0);
    return !head.failed;
}

static void fetch(const struct policy *policy, const struct secret_settings *source, size_t index,
                  struct schedule *schedule)
{
    int64_t lifetime = source->source_lifetime;
    int64_t began = boot_ms();
    if (fetch_and_send(policy, source, index)) {
        schedule->retry = FIRST_RETRY_MS;
        schedule->due = lifetime > 0 ? began + lifetime / 100 * RENEW_AT_PERCENT : INT64_MAX;
    } else {
        schedule->due = boot_ms() + schedule->retry;
        schedule->retry =
            schedule->retry * 2 < LONGEST_RETRY_MS ? schedule->retry * 2 : LONGEST_RETRY_MS;
    }
}

static _Noreturn void serve(const struct policy *policy, const struct entries *entries)
{
    struct schedule *schedules = xcalloc(entries->count, sizeof *schedules);
    for (size_t i = 0; i < entries->count; i++) {
        schedules[i] = (struct schedule){.due = INT64_MAX, .retry = FIRST_RETRY_MS};
        if (entries->items[i].how.has_source)
            fetch(policy, &entries->items[i].how, i, &schedules[i]);
    }
    for (;;) {
        size_t next = 0;
        for (size_t i = 1; i < entries->count; i++)
            if (schedules[i].due < schedules[next].due)
                next = i;
        if (schedules[next].due == INT64_MAX)
            _exit(0);
        int64_t wait = schedules[next].due - boot_ms();
        struct pollfd stop_socket = {.fd = STOP_SOCKET, .events = POLLIN};
        if (poll(&stop_socket, 1,
                 wait < 0                ? 0
                 : wait < LONGEST_NAP_MS ? (int)wait
                                         : LONGEST_NAP_MS) > 0)
            _exit(0);
        if (schedules[next].due <= boot_ms())
            fetch(policy, &entries->items[next].how, next, &schedules[next]);
    }
}

/* Keeps only the socket. A command's standard error goes nowhere, since it could hold the secret,
 * and the new session keeps it from the user's terminal, which the sandbox is using. */
int helper_detach(int socket)
{
    int moved = fcntl(socket, F_DUPFD, STOP_SOCKET + 1);
    int nothing = open("/dev/null", O_RDWR); /* NOLINT(android-cloexec-open): commands inherit it */
    if (moved < 0 || nothing < 0)
        _exit(EXIT_BAWN);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(nothing, fd) < 0)
            _exit(EXIT_BAWN);
    if (dup3(moved, STOP_SOCKET, O_CLOEXEC) < 0 || setsid() < 0 ||
        signal(SIGCHLD, SIG_DFL) == SIG_ERR)
        _exit(EXIT_BAWN);
    closefrom(STOP_SOCKET + 1);
    return STOP_SOCKET;
}

int fetcher_start(const struct policy *policy, const struct entries *entries, int *socket,
                  struct error *err)
{
    *socket = -1;
    bool needed = false;
    for (size_t i = 0; i < entries->count; i++)
        needed |= entries->items[i].how.has_source;
    if (!needed)
        return 0;
    pid_t pid = msg_fork(socket);
    if (pid < 0)
        return fail_errno(err, "cannot start the fetcher");
    if (pid == 0) {
        (void)helper_detach(*socket);
        serve(policy, entries);
    }
    return 0;
}

int fetcher_receive(int socket, struct fetched *fetched)
{
    automsg struct msg msg = {0};
    int received = msg_receive(socket, &msg);
    if (received <= 0)
        return received;
    autowipe struct buf body = msg.body;
    msg.body = (struct buf){0};
    struct cursor rest = bytes_of_buf(&body);
    struct result_head head;
    if (msg.type != MSG_SECRET || !cursor_take(&rest, sizeof head, NULL)) {
        errno = EPROTO;
        return -1;
    }
    memcpy(&head, body.data, sizeof head);
    fetched->index = head.index;
    fetched->failed = head.failed;
    if (!head.failed)
        buf_add_bytes(&fetched->value, rest);
    else if (rest.left == sizeof fetched->error)
        memcpy(&fetched->error, rest.at, rest.left);
    return 1;
}
