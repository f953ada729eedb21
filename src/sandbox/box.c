#include "sandbox/box.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/msg.h"
#include "net/listen.h"
#include "net/stream.h"
#include "report/event.h"
#include "sandbox/acl_ids.h"
#include "sandbox/forget.h"

#include <string.h>
#include <sys/wait.h>

enum {
    MOST_DRAIN_MS = 3000,
    MOST_SETTLED_EVENTS = 1000,
};

void box_give_up(struct box *box, const struct error *err)
{
    if (box->failure.text[0] == '\0')
        box->failure = *err;
    if (box->inside > 0)
        (void)kill(box->inside, SIGKILL);
}

static void take_report(struct box *box, const struct msg *msg)
{
    if (msg->type == MSG_FAIL) {
        struct error err;
        msg_read_error(msg, &err);
        box_give_up(box, &err);
    } else if (msg->type == MSG_EVENT) {
        autojson json_t *event = msg_json(msg);
        if (json_is_object(event))
            box->on_event(box->owner, event);
    } else if (msg->type == MSG_CLAIM || msg->type == MSG_EDIT || msg->type == MSG_GIT) {
        box->on_write(box->owner, msg);
    } else if (msg->type == MSG_ACL) {
        acl_answer(msg);
    }
}

static void inside_ready(void *owner, short happened)
{
    (void)happened;
    struct box *box = owner;
    automsg struct msg msg = {0};
    if (msg_receive(box->from_inside.fd, &msg) > 0)
        take_report(box, &msg);
    else
        box->from_inside.events = 0;
}

void box_listen(struct box *box, int patience_ms)
{
    struct pollfd inside = {.fd = box->from_inside.fd, .events = POLLIN};
    int64_t end = now_ms() + patience_ms;
    for (int i = 0; i < MOST_SETTLED_EVENTS && box->from_inside.events; i++) {
        int64_t left = end - now_ms();
        if (poll(&inside, 1, left > 0 ? (int)left : 0) <= 0)
            return;
        inside_ready(box, POLLIN);
    }
}

/* EPIPE means that the inside failed, and it says why itself. */
static void check_sent(struct box *box, int result)
{
    struct error err;
    if (result == 0 || errno == EPIPE || errno == ECONNRESET)
        return;
    error_set(&err, errno, "cannot prepare the sandbox");
    box_give_up(box, &err);
}

void box_cover(struct box *box, const char *path, const struct buf *content, int done)
{
    autobuf struct buf body = {0};
    buf_add(&body, path, strlen(path) + (content != NULL));
    if (content)
        buf_add(&body, content->data, content->len);
    check_sent(box, msg_send_fds(box->from_inside.fd, content ? MSG_PROVIDE_FILE : MSG_PROVIDE_HIDE,
                                 body.data, body.len, &done, done >= 0));
}

static void provide(struct box *box, const struct msg *msg)
{
    if (box->ready)
        return;
    if (msg->type == MSG_PROVIDE_ENV)
        strv_add(&box->provided, buf_text(&msg->body));
    box->ready = msg->type == MSG_READY;
    check_sent(box, msg_forward(box->from_inside.fd, msg));
}

static void report_no_network(struct box *box, const char *cause)
{
    autofree char *reason = xasprintf("%s; the network stayed closed from then on", cause);
    autojson json_t *event = event_failure("connect", "any host", reason);
    box->on_event(box->owner, event);
}

static void gateway_ended(struct box *box)
{
    box->from_gateway.events = 0;
    int status = gateway_reap(&box->gateway);
    struct error err;
    if (WIFSIGNALED(status))
        error_set(&err, 0, "the gateway was ended by signal %d", WTERMSIG(status));
    else
        error_set(&err, 0, "the gateway ended with status %d", WEXITSTATUS(status));
    /* It also ends in good order, once the inside has. */
    struct pollfd inside = {.fd = box->from_inside.fd, .events = POLLRDHUP};
    if (!box->ready)
        box_give_up(box, &err);
    else if (box->inside > 0 && poll(&inside, 1, 0) == 0 && status != 0)
        report_no_network(box, err.text);
}

static void gateway_ready(void *owner, short happened)
{
    struct box *box = owner;
    automsg struct msg msg = {0};
    /* The trust stores are most of what is provided, and copying them would show in start-up. */
    if (happened == 0 || msg_receive_unread(box->gateway.control, &msg) <= 0 ||
        (msg.type != MSG_PROVIDE_FILE && msg_load(&msg) < 0)) {
        gateway_ended(box);
    } else if (msg.type >= MSG_PROVIDE_ENV && msg.type <= MSG_READY) {
        provide(box, &msg);
    } else if (msg.type == MSG_ASK) {
        autojson json_t *question = msg_json(&msg);
        box->on_question(box->owner, question);
    } else {
        take_report(box, &msg);
    }
}

/* The launcher's copy of the socket goes, so that clients are refused if the gateway dies. */
static int start_gateway(struct box *box, struct error *err)
{
    int result = gateway_spawn(&box->gateway, box->first_stream.fd, err);
    close_fd(&box->first_stream.fd);
    box->first_stream.events = 0;
    if (result == 0)
        box->from_gateway = (struct watch){box->gateway.control, POLLIN, 0, gateway_ready, box};
    return result;
}

static void first_stream_ready(void *owner, short happened)
{
    (void)happened;
    struct box *box = owner;
    char byte = 0;
    struct error err;
    if (recv(box->first_stream.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) <= 0)
        box->first_stream.events = 0;
    else if (start_gateway(box, &err) < 0 ||
             gateway_send_policy(&box->gateway, box->policy, &err) < 0)
        report_no_network(box, err.text);
}

static int publish(const struct policy *policy, int *listeners, struct error *err)
{
    for_each_rule (rule, policy, KEY_PUBLISH) {
        *listeners = listen_inet(SOCK_STREAM, "127.0.0.1", (uint16_t)rule->number);
        if (*listeners++ < 0) {
            error_set(err, errno, "cannot publish port %s on the host's loopback", rule->text);
            return fail_with_fix(err, "stop what listens there, or use another port above 1023");
        }
    }
    return 0;
}

static int start_processes(struct box *box, struct launch *launch, struct error *err)
{
    size_t count = box->policy->lists[KEY_PUBLISH].count;
    autofree int *listeners = xcalloc(count, sizeof *listeners);
    memset(listeners, -1, count * sizeof *listeners);
    launch->published = listeners;
    bool early = gateway_must_provide(box->policy);
    if (publish(box->policy, listeners, err) == 0 && (!early || start_gateway(box, err) == 0))
        box->inside = box->start_inside(launch, err);
    for (size_t i = 0; i < count; i++)
        close_fd(&listeners[i]);
    if (box->inside <= 0)
        return -1;
    box->on_prepare(box->owner);
    if (!early &&
        gateway_provide_trust(&box->gateway, box->policy, box->from_inside.fd, &box->provided)) {
        provide(box, &(struct msg){.type = MSG_READY});
        return 0;
    }
    if (!early && start_gateway(box, err) < 0)
        return -1;
    /* Only now, because the gateway spends its first milliseconds loading libraries. */
    return gateway_send_policy(&box->gateway, box->policy, err);
}

void box_init(struct box *box, struct loop *loop, const struct policy *policy)
{
    *box =
        (struct box){.loop = loop, .policy = policy, .from_inside.fd = -1, .first_stream.fd = -1};
}

int box_start(struct box *box, struct launch launch, struct error *err)
{
    box->limits = launch.limits;
    int control[2] = {-1, -1};
    int channel[2] = {-1, -1};
    int streams[2] = {-1, -1};
    int result = 0;
    if (msg_pair(control) < 0 || msg_pair(channel) < 0 || msg_pair(streams) < 0)
        result = fail_errno(err, "cannot connect bawn's processes");
    box->from_inside = (struct watch){control[0], POLLIN, 0, inside_ready, box};
    box->first_stream = (struct watch){streams[0], POLLIN, 0, first_stream_ready, box};
    loop_add(box->loop, &box->from_inside);
    loop_add(box->loop, &box->first_stream);
    loop_add(box->loop, &box->from_gateway);
    autoclose int front = channel[0];
    launch.control = control[1];
    launch.channel = channel[1];
    launch.streams = streams[1];
    if (result == 0)
        result = start_processes(box, &launch, err);
    close_fd(&launch.control);
    close_fd(&launch.channel);
    close_fd(&launch.streams);
    return result < 0 ? -1 : steal_fd(&front);
}

int box_set_policy(struct box *box, const struct policy *policy, struct error *err)
{
    box->policy = policy;
    struct policy shown = policy_less_secrets(policy);
    autojson json_t *document = policy_to_json(policy);
    autojson json_t *for_inside = policy_to_json(&shown);
    if ((box->gateway.pid > 0 && msg_send_json(box->gateway.control, MSG_POLICY, document) < 0) ||
        msg_send_json(box->from_inside.fd, MSG_POLICY, for_inside) < 0)
        return fail_errno(err, "cannot pass the new rules on");
    return 0;
}

void box_answer(struct box *box, json_int_t id, bool allow)
{
    autojson json_t *answer = json_pack("{sIsb}", "id", id, "allow", allow);
    /* If the gateway is gone, so is the connection that was waiting. */
    if (box->gateway.pid > 0 && msg_send_json(box->gateway.control, MSG_ANSWER, answer) < 0)
        return;
}

void box_settle(struct box *box)
{
    automsg struct msg msg = {0};
    if (msg_send(box->from_inside.fd, MSG_READY, NULL, 0) < 0)
        return;
    while (msg_receive(box->from_inside.fd, &msg) > 0 && msg.type != MSG_READY)
        take_report(box, &msg);
    struct pollfd gateway = {.fd = box->from_gateway.fd, .events = POLLIN};
    for (int i = 0; i < MOST_SETTLED_EVENTS && box->from_gateway.events && poll(&gateway, 1, 0) > 0;
         i++)
        gateway_ready(box, POLLIN);
}

void box_stop(struct box *box, bool orderly)
{
    if (box->inside > 0) {
        if (!orderly)
            (void)kill(box->inside, SIGKILL);
        while (box->from_inside.events)
            inside_ready(box, POLLIN);
        (void)TEMP_FAILURE_RETRY(waitpid(box->inside, NULL, 0));
    }
    box->inside = 0;
    if (orderly && box->first_stream.events)
        first_stream_ready(box, POLLIN);
    struct loop last = {0};
    box->from_gateway.deadline = now_ms() + (box->ready ? MOST_DRAIN_MS : 0);
    loop_add(&last, &box->from_gateway);
    while (box->ready && box->from_gateway.events)
        loop_turn(&last);
    loop_free(&last);
    (void)gateway_reap(&box->gateway);
    loop_remove(box->loop, &box->from_inside);
    loop_remove(box->loop, &box->first_stream);
    loop_remove(box->loop, &box->from_gateway);
    close_fd(&box->from_inside.fd);
    close_fd(&box->first_stream.fd);
    strv_free(&box->provided);
}
