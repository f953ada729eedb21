#include "gateway/secrets/fetcher.h"

#include "gateway/secrets/exposure.h"
#include "gateway/secrets/mask.h"
#include "lib/base/child.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

enum {
    STOP_SOCKET = 3, /* the fetcher's end of the socket */
    COMMAND_TIMEOUT_MS = 60000,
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

static const char default_path[] = "/usr/local/bin:/usr/bin:/bin";
static const char shell_separators[] = " \t\n;&|<>()`'\"=";

static bool is_exposed(const struct policy *policy, const char *path)
{
    return path[0] == '/' && !starts_with(path, "/dev/") &&
           exposure_of(policy, path) != EXPOSURE_NONE;
}

static void add_safe_directories(const struct policy *policy, struct strv *directories)
{
    autostrv struct strv all = {0};
    const char *path = getenv("PATH");
    strv_split(&all, path ? path : default_path, ":");
    for_each_string (directory, &all)
        if (**directory == '/' && !is_exposed(policy, *directory))
            strv_add(directories, *directory);
    /* An empty PATH would mean the current directory. */
    if (directories->count == 0)
        strv_split(directories, default_path, ":");
}

/* Variables such as PYTHONPATH, BASH_ENV and NODE_OPTIONS make a program load what they name. */
static void add_safe_environment(const struct policy *policy, const struct strv *directories,
                                 struct strv *environment)
{
    for (char **variable = environ; variable && *variable; variable++) {
        autostrv struct strv words = {0};
        strv_split(&words, *variable, "=: \"'");
        bool safe = !starts_with(*variable, "PATH=") && !starts_with(*variable, "PWD=");
        for_each_string (word, &words)
            safe = safe && !is_exposed(policy, *word);
        if (safe)
            strv_add(environment, *variable);
    }
    autobuf struct buf path = {0};
    text_join(&path, directories, ":");
    strv_printf(environment, "PATH=%s", buf_text(&path));
}

/* The file that a word names, as a program on the path or from the directory "/". */
static char *locate(const struct policy *policy, const struct strv *directories, const char *word)
{
    const char *home = text_match(word, starts_with, TEXTS("~/", "$HOME/", "${HOME}/"));
    if (home && policy->home)
        return path_join(policy->home, word + strlen(home));
    if (strchr(word, '/'))
        return path_join("/", word);
    for_each_string (directory, directories) {
        autofree char *program = path_join(*directory, word);
        if (access(program, X_OK) == 0)
            return steal(program);
    }
    return NULL;
}

static int check_words(const struct policy *policy, const struct strv *directories,
                       const struct strv *arguments, struct error *err)
{
    if (policy->home && is_exposed(policy, policy->home)) {
        error_set(err, 0, "the sandbox can write the home directory, where programs find settings");
        return fail_with_fix(err, "grant less, or take the secret from a variable or a file");
    }
    autostrv struct strv words = {0};
    for_each_string (argument, arguments) {
        strv_add(&words, *argument);
        strv_split(&words, *argument, shell_separators);
    }
    for_each_string (word, &words) {
        autofree char *path = locate(policy, directories, *word);
        if (path && is_exposed(policy, path)) {
            error_set(err, 0, "the command uses %s, which the sandbox can write", path);
            return fail_with_fix(err, "move it out of the workspace and the write grants");
        }
    }
    return 0;
}

/* Reads until the command has ended, not until the pipe has: an agent that the command started,
 * such as gpg-agent, may keep it open. */
static int collect(pid_t pid, int output, struct buf *out, struct error *err)
{
    autoclose int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return fail_errno(err, "cannot watch the command");
    struct pollfd watched[] = {{output, POLLIN, 0}, {process, POLLIN, 0}, {STOP_SOCKET, POLLIN, 0}};
    int64_t deadline = now_ms() + COMMAND_TIMEOUT_MS;
    (void)buf_reserve(out, MOST_MASKED_BYTES + 1);
    for (int64_t left; (left = deadline - now_ms()) > 0;) {
        if (poll(watched, ARRAY_LEN(watched), (int)left) <= 0)
            continue;
        if (watched[2].revents)
            return fail(err, "the gateway has ended");
        if (!watched[0].revents)
            return 0;
        ssize_t got = read(output, out->data + out->len, MOST_MASKED_BYTES + 1 - out->len);
        if (got > 0)
            buf_commit(out, (size_t)got);
        else
            watched[0].fd = -1;
        if (out->len > MOST_MASKED_BYTES)
            return fail(err, "the command printed more than %d MiB", MOST_MASKED_BYTES >> 20);
    }
    return fail(err, "the command did not finish in %d s", COMMAND_TIMEOUT_MS / 1000);
}

static int finish(pid_t pid, int output, struct buf *out, struct error *err)
{
    int collected = collect(pid, output, out, err);
    if (collected < 0)
        (void)kill(-pid, SIGKILL);
    int status = child_wait(pid, -1);
    if (collected < 0 || status == 0)
        return collected;
    error_set(err, 0, "the command ended with status %d",
              WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status));
    return fail_with_fix(err, "run it yourself to see why: its messages could hold the secret");
}

/* `command` is a string for /bin/sh or an array of words. It runs without anything that the sandbox
 * could have written, and is killed if the gateway ends or the time runs out. */
static int command_output(const struct policy *policy, const json_t *command, struct buf *out,
                          struct error *err)
{
    autostrv struct strv arguments = {0};
    if (json_is_string(command)) {
        strv_split(&arguments, "/bin/sh -c", " ");
        strv_add(&arguments, json_string_value(command));
    }
    for_each_json (word, command)
        strv_add(&arguments, json_string_value(word));
    if (arguments.count == 0)
        return fail(err, "the command is empty");
    autostrv struct strv directories = {0};
    autostrv struct strv environment = {0};
    add_safe_directories(policy, &directories);
    add_safe_environment(policy, &directories, &environment);
    if (check_words(policy, &directories, &arguments, err) < 0)
        return -1;
    autofree char *program = locate(policy, &directories, arguments.items[0]);
    if (!program)
        return fail(err, "%s is not on the part of PATH that the sandbox cannot write",
                    arguments.items[0]);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");
    autoclose int output = ends[0];
    free(arguments.items[0]);
    arguments.items[0] = steal(program);
    pid_t pid = child_start(
        &(struct child){arguments.items, environment.items, {-1, ends[1], -1}, .fd_count = 3}, err);
    close_fd(&ends[1]);
    return pid < 0 ? -1 : finish(pid, output, out, err);
}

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
    int result = how->source_file ? read_private_file(policy, how->source_file, &value, &err)
                                  : command_output(policy, how->source_command, &value, &err);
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
