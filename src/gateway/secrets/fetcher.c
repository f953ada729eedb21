#include "gateway/secrets/fetcher.h"

#include "gateway/secrets/command.h"
#include "gateway/secrets/exposure.h"
#include "lib/base/mem.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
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

struct source {
    const struct entry *entry;
    int64_t due; /* INT64_MAX for never */
    int64_t retry;
};

static int64_t boot_ms(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Sends the entry's name and a NUL, and then the value as MSG_SECRET or the error as MSG_FAIL. */
static void fetch(const struct policy *policy, struct source *source)
{
    const struct secret_settings *how = &source->entry->how;
    int64_t began = boot_ms();
    autowipe struct buf value = {0};
    struct error err = {0};
    int result = how->source_file
                     ? read_private_file(policy, how->source_file, &value, &err)
                     : command_output(policy, how->source_command, STOP_SOCKET, &value, &err);
    autowipe struct buf body = {0};
    buf_add(&body, source->entry->name, strlen(source->entry->name) + 1);
    buf_add_bytes(&body, result < 0 ? cursor_over(&err, sizeof err) : bytes_of_buf(&value));
    if (msg_send(STOP_SOCKET, result < 0 ? MSG_FAIL : MSG_SECRET, body.data, body.len) < 0)
        _exit(0);
    if (result < 0) {
        source->due = boot_ms() + source->retry;
        source->retry = MIN(source->retry * 2, LONGEST_RETRY_MS);
    } else {
        int64_t lifetime = how->source_lifetime;
        source->due = lifetime > 0 ? began + lifetime / 100 * RENEW_AT_PERCENT : INT64_MAX;
        source->retry = FIRST_RETRY_MS;
    }
}

static _Noreturn void serve(const struct policy *policy, struct source *sources, size_t count)
{
    for (;;) {
        struct source *next = sources;
        for (size_t i = 1; i < count; i++)
            if (sources[i].due < next->due)
                next = &sources[i];
        int64_t wait = next->due - boot_ms();
        struct pollfd stop_socket = {.fd = STOP_SOCKET, .events = POLLIN};
        if (next->due == INT64_MAX ||
            poll(&stop_socket, 1, wait < 0 ? 0 : (int)MIN(wait, LONGEST_NAP_MS)) > 0)
            _exit(0);
        if (next->due <= boot_ms())
            fetch(policy, next);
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

int fetcher_start(const struct policy *policy, const struct entry *entries, int *socket,
                  struct error *err)
{
    *socket = -1;
    autofree struct source *sources = NULL;
    size_t count = 0;
    for (const struct entry *entry = entries; entry; entry = entry->next)
        if (entry->how.has_source)
            (void)array_add(sources, count, (struct source){entry, 0, FIRST_RETRY_MS});
    if (count == 0)
        return 0;
    pid_t pid = msg_fork(socket);
    if (pid < 0)
        return fail_errno(err, "cannot start the fetcher");
    if (pid == 0) {
        (void)helper_detach(*socket);
        serve(policy, sources, count);
    }
    return 0;
}

int fetcher_receive(int socket, struct entry *entries, struct fetched *fetched)
{
    automsg struct msg msg = {0};
    int received = msg_receive(socket, &msg);
    if (received <= 0)
        return received;
    autowipe struct buf body = msg.body;
    msg.body = (struct buf){0};
    struct cursor rest = bytes_of_buf(&body);
    fetched->entry = cursor_until(&rest, '\0', NULL) ? entry_find(entries, body.data) : NULL;
    fetched->failed = msg.type != MSG_SECRET;
    if (!fetched->failed)
        buf_add_bytes(&fetched->value, rest);
    else if (rest.left == sizeof fetched->error)
        memcpy(&fetched->error, rest.at, rest.left);
    return 1;
}
