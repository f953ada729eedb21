#include "run/keeper.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/unix_address.h"
#include "report/event.h"
#include "report/event_file.h"
#include "report/report.h"
#include "run/ending.h"
#include "sandbox/order.h"
#include "sandbox/spawner.h"
#include "settings/agent.h"

#include <sys/socket.h>

enum {
    WAIT_FOR_FIRST_GUEST_MS = 5000,
    SHORTEST_SECRET = 6, /* a shorter value would match by chance */
};

struct guest {
    struct keeper *keeper;
    struct guest *next;
    struct watch watch;
    struct order order;
    struct strv inherited; /* its variables, before the rules */
    /* Every event goes to each guest's summary, since any of them may have caused it, but to the
     * event file only once, by the keeper's own run. `record` adds the start and the end there. */
    struct report *summary;
    struct report *record;
};

struct keeper {
    struct observer observer;
    struct box *box;
    struct policy unrecorded; /* a shallow copy with no event file */
    struct watch listener;
    struct watch spawner;
    struct guest *guests;
    uint64_t request_digest;
    uint64_t idle_ms;
    uid_t owner;
    size_t limits_hit;
};

static void note_if_idle(struct keeper *keeper)
{
    keeper->listener.deadline = keeper->guests ? 0 : now_ms() + (int64_t)keeper->idle_ms;
}

static void end_report(struct report **report, int exit_status, struct buf *summary)
{
    if (*report) {
        report_finish(*report, exit_status, summary);
        report_free(steal(*report));
    }
}

/* A limit that was reached earlier is named again only if it may have ended this command. */
static void note_limits(struct guest *guest, const struct keeper_farewell *farewell,
                        struct buf *summary)
{
    struct keeper *keeper = guest->keeper;
    autostrv struct strv reasons = {0};
    (void)ending_explain(keeper->box->policy, keeper->box->limits, farewell->timed_out, &reasons);
    bool killed = farewell->exit_status == EXIT_SIGNAL_BASE + SIGKILL;
    for (size_t i = killed ? 0 : keeper->limits_hit; i < reasons.count; i++) {
        autojson json_t *event = event_failure("limit", "", reasons.items[i]);
        if (guest->record)
            report_event(guest->record, event);
        text_add_notice(summary, reasons.items[i]);
    }
    keeper->limits_hit = reasons.count - farewell->timed_out;
}

static void dismiss(struct guest *guest, const struct keeper_farewell *farewell)
{
    struct keeper *keeper = guest->keeper;
    autobuf struct buf summary = {0};
    const struct strv *argv = &guest->order.argv;
    autofree char *hint = argv->count ? agent_hint(keeper->box->policy, argv->items[0]) : NULL;
    if (hint)
        text_add_notice(&summary, hint);
    note_limits(guest, farewell, &summary);
    end_report(&guest->record, farewell->exit_status, &summary);
    end_report(&guest->summary, farewell->exit_status, &summary);
    ending_name_absent(keeper->box->policy, guest->inherited.items, farewell->exit_status,
                       &summary);
    if (msg_send(guest->watch.fd, MSG_READY, summary.data, summary.len) < 0)
        buf_free(&summary);

    struct guest **link = &keeper->guests;
    while (*link != guest)
        link = &(*link)->next;
    *link = guest->next;
    loop_remove(keeper->box->loop, &guest->watch);
    close_fd(&guest->watch.fd);
    order_free(&guest->order);
    strv_free(&guest->inherited);
    free(guest);
    note_if_idle(keeper);
}

static const char *value_in(const struct strv *environment, const char *name)
{
    size_t len = strlen(name);
    for_each_string (variable, environment)
        if (starts_with(*variable, name) && (*variable)[len] == '=')
            return *variable + len + 1;
    return NULL;
}

/* The gateway masks copies of a secret only in the first command's variables. It keeps the real
 * values to itself, so here each is known by the variable that this command brought it in. */
static void withhold_copies(const struct policy *policy, const struct strv *inherited,
                            struct strv *environment)
{
    for_each_rule (rule, policy, KEY_SECRET_ENV) {
        const char *real = value_in(inherited, rule->text);
        if (!real || strlen(real) < SHORTEST_SECRET)
            continue;
        for (size_t i = environment->count; i-- > 0;)
            if (strstr(strchrnul(environment->items[i], '='), real))
                strv_remove(environment, i);
    }
}

static int start_job(struct guest *guest, const struct msg *msg, struct error *err)
{
    struct keeper *keeper = guest->keeper;
    struct order *order = &guest->order;
    if (order_read(msg, order) < 0)
        return fail(err, "the named sandbox could not read the command");
    autostrv struct strv typed = order->argv;
    order->argv = (struct strv){0};
    agent_command(keeper->box->policy, typed.items, &order->argv);
    const struct strv inherited = guest->inherited = order->environment;
    order->environment = (struct strv){0};
    run_environment(keeper->box->policy, inherited.items ? inherited.items : (char *[]){NULL},
                    &order->environment);
    withhold_copies(keeper->box->policy, &inherited, &order->environment);
    for_each_string (change, &keeper->box->provided)
        environment_change(&order->environment, *change);
    if (report_open(keeper->box->policy, order->argv.items, &guest->record, err) < 0 ||
        report_open(&keeper->unrecorded, order->argv.items, &guest->summary, err) < 0)
        return -1;
    if (order_send(keeper->spawner.fd, order, msg->fds) < 0)
        return fail_errno(err, "the named sandbox has ended");
    return 0;
}

static void guest_ready(void *owner, short happened)
{
    (void)happened;
    struct guest *guest = owner;
    automsg struct msg msg = {0};
    struct keeper_farewell farewell = {.exit_status = EXIT_BAWN};
    struct error err = {0};
    bool received = msg_receive(guest->watch.fd, &msg) > 0;
    if (received && msg.type == MSG_JOB && !guest->order.directory) {
        if (start_job(guest, &msg, &err) == 0 ||
            (msg.fd_count == ORDER_FDS &&
             msg_send(msg.fds[ORDER_CHANNEL], MSG_FAIL, &err, sizeof err) == 0))
            return;
    } else if (received && msg_read(&msg, &farewell, sizeof farewell) == 0) {
        guest->keeper->idle_ms = farewell.idle_ms;
        box_settle(guest->keeper->box);
    }
    dismiss(guest, &farewell);
}

/* The spawner ends when its socket closes, and the run ends with it. */
static void close_down(struct keeper *keeper)
{
    close_fd(&keeper->listener.fd);
    close_fd(&keeper->spawner.fd);
}

static void listener_ready(void *owner, short happened)
{
    struct keeper *keeper = owner;
    if (happened == 0) {
        close_down(keeper);
        return;
    }
    autoclose int socket = accept4(keeper->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    const struct rule *timeout = policy_get(keeper->box->policy, KEY_TIMEOUT);
    struct keeper_welcome welcome = {timeout ? timeout->number : 0, keeper->request_digest};
    if (socket < 0 || !peer_is_user(socket, keeper->owner) ||
        msg_send(socket, MSG_READY, &welcome, sizeof welcome) < 0)
        return;
    struct guest *guest = xmalloc(sizeof *guest);
    *guest = (struct guest){.keeper = keeper, .next = keeper->guests};
    guest->watch = (struct watch){steal_fd(&socket), POLLIN, 0, guest_ready, guest};
    loop_add(keeper->box->loop, &guest->watch);
    keeper->guests = guest;
    note_if_idle(keeper);
}

/* Guests wait in the listener's queue until the sandbox is known to work. */
static void spawner_ready(void *owner, short happened)
{
    (void)happened;
    struct keeper *keeper = owner;
    automsg struct msg msg = {0};
    if (msg_receive(keeper->spawner.fd, &msg) <= 0) {
        close_down(keeper);
        return;
    }
    keeper->listener.events = POLLIN;
    keeper->listener.deadline = now_ms() + WAIT_FOR_FIRST_GUEST_MS;
}

static int on_start(void *owner, struct box *box, struct error *err)
{
    struct keeper *keeper = owner;
    const struct rule *boundary = policy_get(box->policy, KEY_BOUNDARY);
    if (boundary && !streq(boundary->text, "native"))
        return fail(err, "--name works only with the native boundary, not %s", boundary->text);
    const struct rule *events = policy_get(box->policy, KEY_EVENTS);
    if (events && event_file_descriptor(events->text) >= 0) {
        error_set(err, 0, "a named sandbox outlives this command, so it cannot write events to %s",
                  events->text);
        return fail_with_fix(err, "give --events the path of a file");
    }
    keeper->box = box;
    keeper->unrecorded = *box->policy;
    keeper->unrecorded.lists[KEY_EVENTS] = (struct rule_list){0};
    loop_add(box->loop, &keeper->spawner);
    loop_add(box->loop, &keeper->listener);
    return 0;
}

static void on_event(void *owner, const json_t *event)
{
    const struct keeper *keeper = owner;
    for (const struct guest *guest = keeper->guests; guest; guest = guest->next) {
        if (guest->summary)
            report_event(guest->summary, event);
    }
}

static void on_end(void *owner, int exit_status, struct buf *summary)
{
    (void)exit_status;
    (void)summary;
    struct keeper *keeper = owner;
    for (struct guest *guest = keeper->guests, *next = NULL; guest; guest = next) {
        next = guest->next;
        dismiss(guest, &(struct keeper_farewell){.exit_status = EXIT_BAWN});
    }
}

struct keeper *keeper_new(int listener, uint64_t request_digest, uint64_t idle_ms,
                          struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0 || dup2(ends[1], STDIN_FILENO) < 0) {
        error_set(err, errno, "cannot start a named sandbox");
        return NULL;
    }
    close_fd(&ends[1]);
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){
        .observer = {.on_start = on_start, .on_event = on_event, .on_end = on_end, .owner = keeper},
        .listener = {listener, 0, 0, listener_ready, keeper},
        .spawner = {ends[0], POLLIN, 0, spawner_ready, keeper},
        .request_digest = request_digest,
        .idle_ms = idle_ms,
        .owner = geteuid(),
    };
    return keeper;
}

struct run keeper_run(struct keeper *keeper)
{
    static const char *const argv[] = {"/proc/self/exe", "run", SPAWNER_FLAG, NULL};
    return (struct run){.argv = (char *const *)argv,
                        .observers = &keeper->observer,
                        .observer_count = 1,
                        .untimed = true};
}
