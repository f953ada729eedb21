#include "proxy/keeper.h"

#include "base/io.h"
#include "base/mem.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

enum {
    STOP_MS = 5000,
};

/* Nobody is there to approve anything. */
static void decline(const struct keeper *keeper, const json_t *question)
{
    autojson json_t *answer =
        json_pack("{s:O?, s:b}", "id", json_object_get(question, "id"), "allow", false);
    if (msg_send_json(keeper->process.control, MSG_ANSWER, answer) < 0)
        errno = 0; /* the gateway is gone, which the next read tells */
}

/* Handles one message and returns its type, or -1 with an error for MSG_FAIL and at the end. */
static int take_message(struct keeper *keeper, bool *ended, struct error *err)
{
    automsg struct msg msg = {0};
    *ended = msg_receive(keeper->process.control, &msg) <= 0;
    if (*ended)
        return fail(err, "the gateway ended unexpectedly");
    if (msg.type == MSG_FAIL) {
        if (msg_read(&msg, err, sizeof *err) < 0)
            return fail(err, "the gateway failed");
        err->text[sizeof err->text - 1] = err->fix[sizeof err->fix - 1] = '\0';
        return -1;
    }
    autojson json_t *value = msg.type == MSG_EVENT || msg.type == MSG_ASK ? msg_json(&msg) : NULL;
    if (msg.type == MSG_ASK)
        decline(keeper, value);
    else if (value)
        keeper->on_event(keeper->owner, value);
    else if (keeper->handout)
        handout_add(keeper->handout, &msg);
    return (int)msg.type;
}

static int await_ready(struct keeper *keeper, struct error *err)
{
    bool ended = false;
    int type = 0;
    while (type >= 0 && type != MSG_READY)
        type = take_message(keeper, &ended, err);
    return type < 0 ? -1 : 0;
}

static int send_order(const struct keeper *keeper, json_t *order, const int *fds, size_t fd_count,
                      struct error *err)
{
    autofree char *text = json_dumps(order, JSON_COMPACT);
    json_decref(order);
    if (!text ||
        msg_send_fds(keeper->process.control, MSG_LISTEN, text, strlen(text), fds, fd_count) < 0)
        return fail_errno(err, "cannot tell the gateway what to serve");
    return 0;
}

int keeper_order(struct keeper *keeper, json_t *order, const int *fds, size_t fd_count,
                 struct error *err)
{
    return send_order(keeper, order, fds, fd_count, err) < 0 ? -1 : await_ready(keeper, err);
}

int keeper_replace_policy(struct keeper *keeper, const struct policy *policy, struct error *err)
{
    return gateway_send_policy(&keeper->process, policy, err) < 0 ? -1 : await_ready(keeper, err);
}

int keeper_start(struct keeper *keeper, const struct policy *policy, const char *token,
                 struct error *err)
{
    keeper->streams = keeper->signals = keeper->process.control = -1;
    sigset_t held;
    (void)sigemptyset(&held);
    (void)sigaddset(&held, SIGHUP);
    (void)sigaddset(&held, SIGINT);
    (void)sigaddset(&held, SIGTERM);
    int ends[2];
    keeper->signals = signalfd(-1, &held, SFD_CLOEXEC);
    if (keeper->signals < 0 || msg_pair(ends) < 0)
        return fail_errno(err, "cannot start the gateway");
    keeper->streams = ends[0];
    autoclose int theirs = ends[1];
    if (gateway_spawn(&keeper->process, theirs, err) < 0 ||
        send_order(keeper, json_pack("{s:s, s:s*}", "serve", "alone", "token", token), NULL, 0,
                   err) < 0 ||
        keeper_replace_policy(keeper, policy, err) < 0)
        return -1;
    /* Only now, so that Ctrl-C can end a start that waits for a secret's command. */
    (void)sigprocmask(SIG_BLOCK, &held, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    return 0;
}

enum keeper_news keeper_wait(struct keeper *keeper, int lifeline, int64_t until)
{
    struct pollfd watched[] = {{.fd = keeper->signals, .events = POLLIN},
                               {.fd = lifeline, .events = POLLIN},
                               {.fd = keeper->process.control, .events = POLLIN}};
    for (bool ended = false; !ended;) {
        struct signalfd_siginfo info;
        struct error ignored;
        int left = until ? (int)(until - now_ms()) : -1;
        if (until && left <= 0)
            return KEEPER_QUIET;
        if (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), left)) < 0)
            break;
        if (watched[0].revents && read(keeper->signals, &info, sizeof info) == sizeof info)
            return info.ssi_signo == SIGHUP ? KEEPER_RELOAD : KEEPER_STOP;
        if (watched[1].revents && read(lifeline, &info, sizeof info) <= 0)
            return KEEPER_STOP;
        if (watched[2].revents)
            (void)take_message(keeper, &ended, &ignored);
    }
    return KEEPER_LOST;
}

void keeper_stop(struct keeper *keeper)
{
    close_fd(&keeper->streams);
    close_fd(&keeper->signals);
    struct pollfd control = {.fd = keeper->process.control, .events = POLLIN};
    int64_t deadline = now_ms() + STOP_MS;
    bool ended = control.fd < 0;
    for (int64_t left = STOP_MS; !ended && left > 0 && poll(&control, 1, (int)left) > 0;
         left = deadline - now_ms()) {
        struct error ignored;
        (void)take_message(keeper, &ended, &ignored);
    }
    (void)gateway_reap(&keeper->process);
}
