#include "host/sandbox/sandbox.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/net/listen.h"
#include "lib/protocol/event.h"
#include "lib/protocol/msg.h"
#include "lib/protocol/policy_codec.h"

#include <string.h>
#include <sys/wait.h>

enum {
    MOST_DRAIN_MS = 3000,
    MOST_SETTLED_EVENTS = 1000,
};

void sandbox_give_up(struct sandbox *sandbox, const struct error *err)
{
    if (sandbox->failure.text[0] == '\0')
        sandbox->failure = *err;
    if (sandbox->inside > 0)
        (void)kill(sandbox->inside, sandbox->end_signal);
}

static void take_report(struct sandbox *sandbox, const struct msg *msg)
{
    if (msg->type == MSG_FAIL) {
        struct error err;
        msg_read_error(msg, &err);
        sandbox_give_up(sandbox, &err);
    } else if (msg->type == MSG_EVENT) {
        autojson json_t *event = msg_json(msg);
        if (json_is_object(event))
            sandbox->on_event(sandbox->owner, event);
    } else {
        sandbox->on_request(sandbox->owner, msg);
    }
}

static void inside_ready(void *owner, short happened)
{
    (void)happened;
    struct sandbox *sandbox = owner;
    automsg struct msg msg = {0};
    if (msg_receive(sandbox->from_inside.fd, &msg) > 0)
        take_report(sandbox, &msg);
    else
        sandbox->from_inside.events = 0;
}

/* Takes the messages that have been sent, or are sent within that time. */
static void take_pending(const struct watch *sender, int patience_ms)
{
    struct pollfd polled = {.fd = sender->fd, .events = POLLIN};
    int64_t end = now_ms() + patience_ms;
    for (int i = 0; i < MOST_SETTLED_EVENTS && sender->events; i++) {
        int64_t left = end - now_ms();
        if (poll(&polled, 1, left > 0 ? (int)left : 0) <= 0)
            return;
        sender->ready(sender->owner, POLLIN);
    }
}

void sandbox_listen(struct sandbox *sandbox, int patience_ms)
{
    take_pending(&sandbox->from_inside, patience_ms);
}

/* EPIPE means that the inside failed, and it says why itself. */
static void check_sent(struct sandbox *sandbox, int result)
{
    struct error err;
    if (result == 0 || errno == EPIPE || errno == ECONNRESET)
        return;
    error_set(&err, errno, "cannot prepare the sandbox");
    sandbox_give_up(sandbox, &err);
}

void sandbox_cover(struct sandbox *sandbox, const char *path, const struct buf *content, int done)
{
    autobuf struct buf body = {0};
    buf_add(&body, path, strlen(path) + (content != NULL));
    if (content)
        buf_add(&body, content->data, content->len);
    check_sent(sandbox,
               msg_send_fds(sandbox->from_inside.fd, content ? MSG_PROVIDE_FILE : MSG_PROVIDE_HIDE,
                            body.data, body.len, &done, done >= 0));
}

/* The command's variables go inside only now, when every real secret has its stand-in. */
static void let_start(struct sandbox *sandbox)
{
    for_each_string (change, &sandbox->provided)
        environment_change(&sandbox->environment, *change);
    sandbox->ready = true;
    check_sent(sandbox, job_send_start(sandbox->from_inside.fd, &sandbox->environment));
}

static void provide(struct sandbox *sandbox, const struct msg *msg)
{
    if (sandbox->ready)
        return;
    if (msg->type == MSG_PROVIDED)
        let_start(sandbox);
    else if (msg->type == MSG_PROVIDE_ENV)
        strv_add(&sandbox->provided, buf_text(&msg->body));
    else
        check_sent(sandbox, msg_forward(sandbox->from_inside.fd, msg));
}

static void report_no_network(struct sandbox *sandbox, const char *cause)
{
    autofree char *reason = xasprintf("%s; the network stayed closed from then on", cause);
    autojson json_t *event = event_failure("connect", "any host", reason);
    sandbox->on_event(sandbox->owner, event);
}

static void gateway_ended(struct sandbox *sandbox)
{
    sandbox->from_gateway.events = 0;
    int status = gateway_reap(&sandbox->gateway);
    struct error err;
    if (WIFSIGNALED(status))
        error_set(&err, 0, "the gateway was ended by signal %d", WTERMSIG(status));
    else
        error_set(&err, 0, "the gateway ended with status %d", WEXITSTATUS(status));
    /* It also ends in good order, once the inside has. */
    struct pollfd inside = {.fd = sandbox->from_inside.fd, .events = POLLRDHUP};
    if (!sandbox->ready)
        sandbox_give_up(sandbox, &err);
    else if (sandbox->inside > 0 && poll(&inside, 1, 0) == 0 && status != 0)
        report_no_network(sandbox, err.text);
}

static void gateway_ready(void *owner, short happened)
{
    struct sandbox *sandbox = owner;
    automsg struct msg msg = {0};
    /* The trust stores are most of what is provided, and copying them would show in start-up. */
    if (happened == 0 || msg_receive_unread(sandbox->gateway.control, &msg) <= 0 ||
        (msg.type != MSG_PROVIDE_FILE && msg_load(&msg) < 0)) {
        gateway_ended(sandbox);
    } else if (msg.type >= MSG_PROVIDE_ENV && msg.type <= MSG_PROVIDED) {
        provide(sandbox, &msg);
    } else if (msg.type == MSG_ASK) {
        autojson json_t *question = msg_json(&msg);
        sandbox->on_question(sandbox->owner, question);
    } else {
        take_report(sandbox, &msg);
    }
}

bool sandbox_await_ready(struct sandbox *sandbox)
{
    while (!sandbox->ready && sandbox->from_gateway.events)
        gateway_ready(sandbox, POLLIN);
    return sandbox->ready;
}

/* The launcher's copy of the socket goes, so that clients are refused if the gateway dies. */
static int start_gateway(struct sandbox *sandbox, struct error *err)
{
    int result = gateway_spawn(&sandbox->gateway, sandbox->first_stream.fd, err);
    close_fd(&sandbox->first_stream.fd);
    sandbox->first_stream.events = 0;
    if (result == 0)
        sandbox->from_gateway =
            (struct watch){sandbox->gateway.control, POLLIN, 0, gateway_ready, sandbox};
    return result;
}

static void first_stream_ready(void *owner, short happened)
{
    (void)happened;
    struct sandbox *sandbox = owner;
    char byte = 0;
    struct error err;
    if (recv(sandbox->first_stream.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0)
        sandbox->first_stream.events = 0;
    else if (start_gateway(sandbox, &err) < 0 ||
             gateway_send_policy(&sandbox->gateway, sandbox->policy, &err) < 0)
        report_no_network(sandbox, err.text);
}

int sandbox_listen_for(uint16_t port, struct error *err)
{
    int listener = listen_inet(SOCK_STREAM, "127.0.0.1", port);
    if (listener >= 0)
        return listener;
    error_set(err, errno, "cannot publish port %u on the host's loopback", port);
    return fail_with_fix(
        err,
        "stop what listens there, or put a free port above 1023 in front, as in HOST_PORT:PORT");
}

static int publish(struct launch *launch, struct error *err)
{
    for_each_rule (rule, launch->policy, KEY_PUBLISH) {
        struct published port = {sandbox_listen_for((uint16_t)rule->number, err),
                                 rule_inner_port(rule)};
        if (port.listener < 0)
            return -1;
        launch_inherit(launch, port.listener);
        array_add(launch->published, launch->published_count, port);
    }
    return 0;
}

/* Returns the launcher's end of a new pair. */
static int connect_inside(struct launch *launch, int *insides, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot connect bawn's processes");
    *insides = launch_inherit(launch, ends[1]);
    return ends[0];
}

int sandbox_start(struct sandbox *sandbox, struct launch launch,
                  pid_t (*start)(struct launch *, struct error *), struct error *err)
{
    sandbox->limits = launch.limits;
    sandbox->end_signal = launch.plan->scratch ? SIGTERM : SIGKILL;
    strv_extend(&sandbox->provided, launch.plan->variables.items);
    int control = connect_inside(&launch, &launch.control, err);
    autoclose int channel = connect_inside(&launch, &launch.channel, err);
    int streams = connect_inside(&launch, &launch.streams, err);
    sandbox->from_inside = (struct watch){control, POLLIN, 0, inside_ready, sandbox};
    sandbox->first_stream = (struct watch){streams, POLLIN, 0, first_stream_ready, sandbox};
    loop_add(sandbox->loop, &sandbox->from_inside);
    loop_add(sandbox->loop, &sandbox->first_stream);
    loop_add(sandbox->loop, &sandbox->from_gateway);
    if (control >= 0 && channel >= 0 && streams >= 0 && publish(&launch, err) == 0 &&
        (!gateway_must_provide(sandbox->policy) || start_gateway(sandbox, err) == 0))
        sandbox->inside = start(&launch, err);
    /* With these open, sending to an inside that has failed would wait for ever. */
    for (size_t i = 0; i < launch.inherited_count; i++)
        close_fd(&launch.inherited[i]);
    free(launch.inherited);
    free(launch.published);
    return sandbox->inside > 0 ? steal_fd(&channel) : -1;
}

int sandbox_admit_command(struct sandbox *sandbox, struct error *err)
{
    const struct policy *policy = sandbox->policy;
    bool trusted = !policy_get(policy, KEY_TLS_TERMINATE) &&
                   gateway_provide_trust(&sandbox->gateway, policy, sandbox->from_inside.fd,
                                         &sandbox->provided);
    bool gateway_runs = gateway_must_provide(policy);
    if (trusted && !gateway_runs) {
        let_start(sandbox);
        return 0;
    }
    if (!gateway_runs && start_gateway(sandbox, err) < 0)
        return -1;
    /* Only now, because the gateway spends its first milliseconds loading libraries. */
    return gateway_send_policy(&sandbox->gateway, policy, err);
}

int sandbox_set_policy(struct sandbox *sandbox, const struct policy *policy, struct error *err)
{
    sandbox->policy = policy;
    autobuf struct buf body = {0};
    policy_write(&body, policy, FOR_INSIDE);
    if ((sandbox->gateway.pid > 0 && gateway_send_policy(&sandbox->gateway, policy, err) < 0) ||
        msg_send(sandbox->from_inside.fd, MSG_POLICY, body.data, body.len) < 0)
        return fail_errno(err, "cannot pass the new rules on");
    return 0;
}

void sandbox_answer(struct sandbox *sandbox, json_int_t id, bool allow)
{
    autojson json_t *answer = json_pack("{sIsb}", "id", id, "allow", allow);
    /* If the gateway is gone, so is the connection that was waiting. */
    if (sandbox->gateway.pid > 0)
        (void)!msg_send_json(sandbox->gateway.control, MSG_ANSWER, answer);
}

void sandbox_settle(struct sandbox *sandbox)
{
    automsg struct msg msg = {0};
    if (msg_send(sandbox->from_inside.fd, MSG_SETTLE, NULL, 0) < 0)
        return;
    while (msg_receive(sandbox->from_inside.fd, &msg) > 0 && msg.type != MSG_SETTLED)
        take_report(sandbox, &msg);
    take_pending(&sandbox->from_gateway, 0);
}

void sandbox_stop(struct sandbox *sandbox, bool orderly)
{
    strv_free(&sandbox->environment);
    if (!sandbox->from_inside.ready) /* it was never started */
        return;
    if (sandbox->inside > 0) {
        if (!orderly)
            (void)kill(sandbox->inside, sandbox->end_signal);
        while (sandbox->from_inside.events)
            inside_ready(sandbox, POLLIN);
        (void)TEMP_FAILURE_RETRY(waitpid(sandbox->inside, NULL, 0));
    }
    sandbox->inside = 0;
    if (orderly && sandbox->first_stream.events)
        first_stream_ready(sandbox, POLLIN);
    struct loop last = {0};
    sandbox->from_gateway.deadline = now_ms() + (sandbox->ready ? MOST_DRAIN_MS : 0);
    loop_add(&last, &sandbox->from_gateway);
    while (sandbox->ready && sandbox->from_gateway.events)
        loop_turn(&last);
    loop_free(&last);
    (void)gateway_reap(&sandbox->gateway);
    loop_remove(sandbox->loop, &sandbox->from_inside);
    loop_remove(sandbox->loop, &sandbox->first_stream);
    loop_remove(sandbox->loop, &sandbox->from_gateway);
    close_fd(&sandbox->from_inside.fd);
    close_fd(&sandbox->first_stream.fd);
    strv_free(&sandbox->provided);
}
