#include "host/run/named_server.h"

#include "host/plan/plan.h"
#include "host/report/event_file.h"
#include "host/report/report.h"
#include "host/run/ending.h"
#include "host/run/environment.h"
#include "host/settings/agent.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/base/unix_address.h"
#include "lib/protocol/event.h"
#include "lib/protocol/job_request.h"

#include <sys/socket.h>

enum {
    WAIT_FOR_FIRST_CLIENT_MS = 5000,
    SHORTEST_SECRET = 6, /* a shorter value would match by chance */
};

struct client {
    struct named_server *server;
    struct client *next;
    struct watch watch;
    struct job_request job_request;
    struct strv inherited; /* its variables, before the rules */
    /* Every event goes to each client's summary, since any of them may have caused it, but to the
     * event file only once, by the server's own run. `record` adds the start and the end there. */
    struct report *summary;
    struct report *record;
};

struct named_server {
    struct sandbox *sandbox;
    struct watch listener;
    struct watch spawner;
    struct client *clients;
    uint64_t request_digest;
    uint64_t idle_ms;
    uid_t owner;
    struct strv limits_named; /* the reasons that some command was given */
};

static void note_if_idle(struct named_server *server)
{
    server->listener.deadline = server->clients ? 0 : now_ms() + (int64_t)server->idle_ms;
}

static void end_report(struct report **report, int exit_status, struct buf *summary)
{
    if (*report) {
        report_finish(*report, exit_status, summary);
        report_free(steal(*report));
    }
}

/* A limit that was reached earlier is named again only if it may have ended this command. */
static void note_limits(struct client *client, const struct named_server_job_end *job_end,
                        struct buf *summary)
{
    struct named_server *server = client->server;
    autostrv struct strv reasons = {0};
    (void)ending_explain(server->sandbox->policy, server->sandbox->limits, job_end->timed_out,
                         &reasons);
    bool killed = job_end->exit_status == EXIT_SIGNAL_BASE + SIGKILL;
    for_each_string (reason, &reasons) {
        bool is_timeout = job_end->timed_out && !reason[1];
        if (!strv_contains(&server->limits_named, *reason))
            strv_add(&server->limits_named, *reason);
        else if (!killed && !is_timeout)
            continue;
        autojson json_t *event = event_failure("limit", "", *reason);
        if (client->record)
            report_event(client->record, event);
        text_add_notice(summary, *reason);
    }
}

static void dismiss(struct client *client, const struct named_server_job_end *job_end)
{
    struct named_server *server = client->server;
    autobuf struct buf summary = {0};
    const struct strv *argv = &client->job_request.argv;
    autofree char *hint = argv->count ? agent_hint(server->sandbox->policy, argv->items[0]) : NULL;
    if (hint)
        text_add_notice(&summary, hint);
    note_limits(client, job_end, &summary);
    end_report(&client->record, job_end->exit_status, &summary);
    end_report(&client->summary, job_end->exit_status, &summary);
    ending_name_absent(server->sandbox->policy, client->inherited.items, job_end->exit_status,
                       &summary);
    (void)!msg_send(client->watch.fd, MSG_SUMMARY, summary.data, summary.len);

    struct client **link = &server->clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    loop_remove(server->sandbox->loop, &client->watch);
    close_fd(&client->watch.fd);
    job_request_free(&client->job_request);
    strv_free(&client->inherited);
    free(client);
    note_if_idle(server);
}

/* The gateway keeps the real values to itself, so here each is known by its variable: as the first
 * command brought it, as this one does, and as a rule sets it. */
static void list_secrets(const struct policy *policy, const struct strv *inherited,
                         struct strv *secrets)
{
    for_each_rule (rule, policy, KEY_SECRET_ENV) {
        const char *values[] = {getenv(rule->text), environment_value(inherited, rule->text),
                                plan_assigned_value(policy, rule->text)};
        for_each_in (value, values) {
            if (*value && strlen(*value) >= SHORTEST_SECRET)
                strv_add(secrets, *value);
        }
    }
}

static bool holds_any(const char *value, const struct strv *secrets)
{
    for_each_string (secret, secrets) {
        if (strstr(value, *secret))
            return true;
    }
    return false;
}

/* Whether the gateway's change masks a copy in a variable of the first command's, which this
 * command does not have with that value. */
static bool masks_anothers_copy(const struct policy *policy, const char *change,
                                const struct strv *inherited, const struct strv *secrets)
{
    autofree char *name = xstrndup(change, strcspn(change, "="));
    const char *first = getenv(name);
    const char *own = environment_value(inherited, name);
    return first && holds_any(first, secrets) && !(own && streq(own, first)) &&
           strchr(change, '=') && !policy_lists(policy, KEY_SECRET_ENV, name) &&
           !plan_assigned_value(policy, name);
}

/* The gateway has masked copies of a secret only in the first command's variables. */
static void make_environment(const struct sandbox *sandbox, const struct strv *inherited,
                             struct strv *environment)
{
    autostrv struct strv secrets = {0};
    run_environment(sandbox->policy, inherited->items, environment);
    list_secrets(sandbox->policy, inherited, &secrets);
    for (size_t i = environment->count; i-- > 0;) {
        if (holds_any(strchrnul(environment->items[i], '='), &secrets))
            strv_remove(environment, i);
    }
    for_each_string (change, &sandbox->provided) {
        if (!masks_anothers_copy(sandbox->policy, *change, inherited, &secrets))
            environment_change(environment, *change);
    }
}

static int start_job(struct client *client, const struct msg *msg, struct error *err)
{
    const struct sandbox *sandbox = client->server->sandbox;
    const struct policy *policy = sandbox->policy;
    struct job_request *job = &client->job_request;
    if (job_request_read(msg, job) < 0)
        return fail(err, "the named sandbox could not read the command");
    autostrv struct strv typed = job->argv;
    client->inherited = job->environment;
    job->argv = job->environment = (struct strv){0};
    agent_command(policy, typed.items, &job->argv);
    make_environment(sandbox, &client->inherited, &job->environment);
    client->summary = report_without_file(policy, job->argv.items);
    if (report_open(policy, job->argv.items, &client->record, err) < 0)
        return -1;
    if (job_request_send(client->server->spawner.fd, job, msg->fds) < 0)
        return fail_errno(err, "the named sandbox has ended");
    return 0;
}

static void client_ready(void *owner, short happened)
{
    (void)happened;
    struct client *client = owner;
    automsg struct msg msg = {0};
    struct named_server_job_end job_end = {.exit_status = EXIT_BAWN};
    struct error err = {0};
    bool received = msg_receive(client->watch.fd, &msg) > 0;
    if (received && msg.type == MSG_JOB && !client->job_request.directory) {
        if (start_job(client, &msg, &err) == 0 ||
            (msg.fd_count == JOB_REQUEST_FDS &&
             msg_send(msg.fds[JOB_REQUEST_CHANNEL], MSG_FAIL, &err, sizeof err) == 0))
            return;
    } else if (received && msg_read(&msg, &job_end, sizeof job_end) == 0) {
        client->server->idle_ms = job_end.idle_ms;
        sandbox_settle(client->server->sandbox);
    }
    dismiss(client, &job_end);
}

/* The spawner ends when its socket closes, and the run ends with it. */
static void close_down(struct named_server *server)
{
    close_fd(&server->listener.fd);
    close_fd(&server->spawner.fd);
}

static void listener_ready(void *owner, short happened)
{
    struct named_server *server = owner;
    if (happened == 0) {
        close_down(server);
        return;
    }
    autoclose int socket = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    const struct rule *timeout = policy_get(server->sandbox->policy, KEY_TIMEOUT);
    struct named_server_welcome welcome = {timeout ? timeout->number : 0, server->request_digest};
    if (socket < 0 || !peer_is_user(socket, server->owner) ||
        msg_send(socket, MSG_WELCOME, &welcome, sizeof welcome) < 0)
        return;
    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){.server = server, .next = server->clients};
    client->watch = (struct watch){steal_fd(&socket), POLLIN, 0, client_ready, client};
    loop_add(server->sandbox->loop, &client->watch);
    server->clients = client;
    note_if_idle(server);
}

/* Clients wait in the listener's queue until the sandbox is known to work. */
static void spawner_ready(void *owner, short happened)
{
    (void)happened;
    struct named_server *server = owner;
    automsg struct msg msg = {0};
    if (msg_receive(server->spawner.fd, &msg) <= 0) {
        close_down(server);
        return;
    }
    server->listener.events = POLLIN;
    server->listener.deadline = now_ms() + WAIT_FOR_FIRST_CLIENT_MS;
}

static int on_start(void *owner, struct sandbox *sandbox, struct error *err)
{
    struct named_server *server = owner;
    const struct rule *boundary = policy_get(sandbox->policy, KEY_BOUNDARY);
    if (!policy_runs_on(sandbox->policy, "native") && !policy_runs_on(sandbox->policy, "landlock"))
        return fail(err, "--name works only with the native and landlock boundaries, not %s",
                    boundary->text);
    const struct rule *events = policy_get(sandbox->policy, KEY_EVENTS);
    if (events && event_file_descriptor(events->text) >= 0) {
        error_set(err, 0, "a named sandbox outlives this command, so it cannot write events to %s",
                  events->text);
        return fail_with_fix(err, "give --events the path of a file");
    }
    server->sandbox = sandbox;
    loop_add(sandbox->loop, &server->spawner);
    loop_add(sandbox->loop, &server->listener);
    return 0;
}

static void on_event(void *owner, const json_t *event)
{
    const struct named_server *server = owner;
    for (const struct client *client = server->clients; client; client = client->next) {
        if (client->summary)
            report_event(client->summary, event);
    }
}

static void on_end(void *owner, int exit_status, struct buf *summary)
{
    (void)exit_status;
    (void)summary;
    struct named_server *server = owner;
    while (server->clients)
        dismiss(server->clients, &(struct named_server_job_end){.exit_status = EXIT_BAWN});
    strv_free(&server->limits_named);
}

int named_server_run(const struct settings_request *settings, int listener, uint64_t request_digest,
                     uint64_t idle_ms, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0 || dup2(ends[1], STDIN_FILENO) < 0)
        return fail_errno(err, "cannot start a named sandbox");
    close_fd(&ends[1]);
    struct named_server server = {
        .listener = {listener, 0, 0, listener_ready, &server},
        .spawner = {ends[0], POLLIN, 0, spawner_ready, &server},
        .request_digest = request_digest,
        .idle_ms = idle_ms,
        .owner = geteuid(),
    };
    struct observer observer = {on_start, on_event, .on_end = on_end, .owner = &server};
    char *argv[] = {(char[]){"/proc/self/exe"}, (char[]){SPAWNER_FLAG}, NULL};
    return run_requested(&(struct run_request){settings, argv, .server = &observer});
}
