#include "tools/proxy/proxy_runner.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

enum {
    STOP_MS = 5000,
};

/* Nobody is there to approve anything. */
static void decline(const struct proxy_runner *runner, const json_t *question)
{
    autojson json_t *answer =
        json_pack("{s:O?, s:b}", "id", json_object_get(question, "id"), "allow", false);
    /* If the gateway is gone, the next read tells. */
    (void)!msg_send_json(runner->process.control, MSG_ANSWER, answer);
}

/* Receives one message, and handles it if it is an event or a question. False at the end. */
static bool take_message(struct proxy_runner *runner, struct msg *msg)
{
    if (msg_receive(runner->process.control, msg) <= 0)
        return false;
    autojson json_t *value = msg->type == MSG_EVENT || msg->type == MSG_ASK ? msg_json(msg) : NULL;
    if (msg->type == MSG_ASK)
        decline(runner, value);
    else if (value)
        runner->on_event(runner->owner, value);
    return true;
}

static int await_ready(struct proxy_runner *runner, struct client_files *files, struct error *err)
{
    automsg struct msg msg = {0};
    while (take_message(runner, &msg)) {
        if (files)
            client_files_add(files, &msg);
        if (msg.type == MSG_PROVIDED || msg.type == MSG_ACCEPTED)
            return 0;
        if (msg.type == MSG_FAIL) {
            msg_read_error(&msg, err);
            return -1;
        }
    }
    return fail(err, "the gateway ended unexpectedly");
}

static int send_order(const struct proxy_runner *runner, json_t *order, const int *fds,
                      size_t fd_count, struct error *err)
{
    autofree char *text = json_dumps(order, JSON_COMPACT);
    json_decref(order);
    if (!text ||
        msg_send_fds(runner->process.control, MSG_LISTEN, text, strlen(text), fds, fd_count) < 0)
        return fail_errno(err, "cannot tell the gateway what to serve");
    return 0;
}

int proxy_runner_order(struct proxy_runner *runner, json_t *order, const int *fds, size_t fd_count,
                       struct error *err)
{
    return send_order(runner, order, fds, fd_count, err) < 0 ? -1 : await_ready(runner, NULL, err);
}

int proxy_runner_replace_policy(struct proxy_runner *runner, const struct policy *policy,
                                struct error *err)
{
    return gateway_send_policy(&runner->process, policy, err) < 0 ? -1
                                                                  : await_ready(runner, NULL, err);
}

int proxy_runner_start(struct proxy_runner *runner, const struct policy *policy, const char *token,
                       struct client_files *files, struct error *err)
{
    runner->streams = runner->signals = runner->process.control = -1;
    sigset_t held;
    (void)sigemptyset(&held);
    (void)sigaddset(&held, SIGHUP);
    (void)sigaddset(&held, SIGINT);
    (void)sigaddset(&held, SIGTERM);
    int ends[2];
    runner->signals = signalfd(-1, &held, SFD_CLOEXEC);
    if (runner->signals < 0 || msg_pair(ends) < 0)
        return fail_errno(err, "cannot start the gateway");
    runner->streams = ends[0];
    autoclose int theirs = ends[1];
    if (gateway_spawn(&runner->process, theirs, err) < 0 ||
        send_order(runner, json_pack("{s:s, s:s*}", "serve", "alone", "token", token), NULL, 0,
                   err) < 0 ||
        gateway_send_policy(&runner->process, policy, err) < 0 ||
        await_ready(runner, files, err) < 0)
        return -1;
    /* Only now, so that Ctrl-C can end a start that waits for a secret's command. */
    (void)sigprocmask(SIG_BLOCK, &held, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return 0;
}

enum proxy_runner_news proxy_runner_wait(struct proxy_runner *runner, int stop_socket,
                                         int64_t until)
{
    struct pollfd watched[] = {{.fd = runner->signals, .events = POLLIN},
                               {.fd = stop_socket, .events = POLLIN},
                               {.fd = runner->process.control, .events = POLLIN}};
    for (;;) {
        automsg struct msg msg = {0};
        struct signalfd_siginfo info;
        int left = until ? (int)(until - now_ms()) : -1;
        if (until && left <= 0)
            return PROXY_RUNNER_QUIET;
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), left)) < 0)
            return PROXY_RUNNER_LOST;
        if (watched[0].revents && read(runner->signals, &info, sizeof info) == sizeof info)
            return info.ssi_signo == SIGHUP ? PROXY_RUNNER_RELOAD : PROXY_RUNNER_STOP;
        if (watched[1].revents && read(stop_socket, &info, sizeof info) <= 0)
            return PROXY_RUNNER_STOP;
        if (watched[2].revents && !take_message(runner, &msg))
            return PROXY_RUNNER_LOST;
    }
}

void proxy_runner_stop(struct proxy_runner *runner)
{
    close_fd(&runner->streams);
    close_fd(&runner->signals);
    if (runner->process.control >= 0)
        (void)proxy_runner_wait(runner, -1, now_ms() + STOP_MS);
    (void)gateway_reap(&runner->process);
}
