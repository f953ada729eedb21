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
static void decline(const struct proxy_runner *proxy_runner, const json_t *question)
{
    autojson json_t *answer =
        json_pack("{s:O?, s:b}", "id", json_object_get(question, "id"), "allow", false);
    if (msg_send_json(proxy_runner->process.control, MSG_ANSWER, answer) < 0)
        errno = 0; /* the gateway is gone, which the next read tells */
}

/* Handles one message and returns its type, or -1 with an error for MSG_FAIL and at the end. */
static int take_message(struct proxy_runner *proxy_runner, bool *ended, struct error *err)
{
    automsg struct msg msg = {0};
    *ended = msg_receive(proxy_runner->process.control, &msg) <= 0;
    if (*ended)
        return fail(err, "the gateway ended unexpectedly");
    if (msg.type == MSG_FAIL) {
        msg_read_error(&msg, err);
        return -1;
    }
    autojson json_t *value = msg.type == MSG_EVENT || msg.type == MSG_ASK ? msg_json(&msg) : NULL;
    if (msg.type == MSG_ASK)
        decline(proxy_runner, value);
    else if (value)
        proxy_runner->on_event(proxy_runner->owner, value);
    else if (proxy_runner->client_files)
        client_files_add(proxy_runner->client_files, &msg);
    return (int)msg.type;
}

static int await_ready(struct proxy_runner *proxy_runner, struct error *err)
{
    bool ended = false;
    int type = 0;
    while (type >= 0 && type != MSG_PROVIDED && type != MSG_ACCEPTED)
        type = take_message(proxy_runner, &ended, err);
    return type < 0 ? -1 : 0;
}

static int send_order(const struct proxy_runner *proxy_runner, json_t *order, const int *fds,
                      size_t fd_count, struct error *err)
{
    autofree char *text = json_dumps(order, JSON_COMPACT);
    json_decref(order);
    if (!text || msg_send_fds(proxy_runner->process.control, MSG_LISTEN, text, strlen(text), fds,
                              fd_count) < 0)
        return fail_errno(err, "cannot tell the gateway what to serve");
    return 0;
}

int proxy_runner_order(struct proxy_runner *proxy_runner, json_t *order, const int *fds,
                       size_t fd_count, struct error *err)
{
    return send_order(proxy_runner, order, fds, fd_count, err) < 0 ? -1
                                                                   : await_ready(proxy_runner, err);
}

int proxy_runner_replace_policy(struct proxy_runner *proxy_runner, const struct policy *policy,
                                struct error *err)
{
    return gateway_send_policy(&proxy_runner->process, policy, err) < 0
               ? -1
               : await_ready(proxy_runner, err);
}

int proxy_runner_start(struct proxy_runner *proxy_runner, const struct policy *policy,
                       const char *token, struct error *err)
{
    proxy_runner->streams = proxy_runner->signals = proxy_runner->process.control = -1;
    sigset_t held;
    (void)sigemptyset(&held);
    (void)sigaddset(&held, SIGHUP);
    (void)sigaddset(&held, SIGINT);
    (void)sigaddset(&held, SIGTERM);
    int ends[2];
    proxy_runner->signals = signalfd(-1, &held, SFD_CLOEXEC);
    if (proxy_runner->signals < 0 || msg_pair(ends) < 0)
        return fail_errno(err, "cannot start the gateway");
    proxy_runner->streams = ends[0];
    autoclose int theirs = ends[1];
    if (gateway_spawn(&proxy_runner->process, theirs, err) < 0 ||
        send_order(proxy_runner, json_pack("{s:s, s:s*}", "serve", "alone", "token", token), NULL,
                   0, err) < 0 ||
        proxy_runner_replace_policy(proxy_runner, policy, err) < 0)
        return -1;
    /* Only now, so that Ctrl-C can end a start that waits for a secret's command. */
    (void)sigprocmask(SIG_BLOCK, &held, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return 0;
}

enum proxy_runner_news proxy_runner_wait(struct proxy_runner *proxy_runner, int stop_socket,
                                         int64_t until)
{
    struct pollfd watched[] = {{.fd = proxy_runner->signals, .events = POLLIN},
                               {.fd = stop_socket, .events = POLLIN},
                               {.fd = proxy_runner->process.control, .events = POLLIN}};
    for (bool ended = false; !ended;) {
        struct signalfd_siginfo info;
        struct error ignored;
        int left = until ? (int)(until - now_ms()) : -1;
        if (until && left <= 0)
            return PROXY_RUNNER_QUIET;
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), left)) < 0)
            break;
        if (watched[0].revents && read(proxy_runner->signals, &info, sizeof info) == sizeof info)
            return info.ssi_signo == SIGHUP ? PROXY_RUNNER_RELOAD : PROXY_RUNNER_STOP;
        if (watched[1].revents && read(stop_socket, &info, sizeof info) <= 0)
            return PROXY_RUNNER_STOP;
        if (watched[2].revents)
            (void)take_message(proxy_runner, &ended, &ignored);
    }
    return PROXY_RUNNER_LOST;
}

void proxy_runner_stop(struct proxy_runner *proxy_runner)
{
    close_fd(&proxy_runner->streams);
    close_fd(&proxy_runner->signals);
    struct pollfd control = {.fd = proxy_runner->process.control, .events = POLLIN};
    int64_t deadline = now_ms() + STOP_MS;
    bool ended = control.fd < 0;
    for (int64_t left = STOP_MS; !ended && left > 0 && poll(&control, 1, (int)left) > 0;
         left = deadline - now_ms()) {
        struct error ignored;
        (void)take_message(proxy_runner, &ended, &ignored);
    }
    (void)gateway_reap(&proxy_runner->process);
}
