#include "tools/firewall/daemon.h"

#include "inside/resolver/network.h"
#include "lib/base/mem.h"
#include "lib/confine/descriptors.h"
#include "tools/firewall/journal.h"
#include "tools/firewall/state.h"
#include "tools/proxy/proxy_runner.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/prctl.h>

enum {
    MOST_DATAGRAM = 8192,
};

struct daemon {
    const struct firewall_plan *plan;
    struct journal journal;
    struct proxy_runner proxy_runner;
    int events[2]; /* from the resolver to the journal */
};

/* It holds none of the caller's pipes, so that whatever waits for their end goes on. */
static int detach(struct daemon *daemon, int starter, struct error *err)
{
    const struct firewall_plan *plan = daemon->plan;
    const int kept[] = {starter,
                        plan->drops,
                        plan->resolvers[FAMILY_IPV4],
                        plan->resolvers[FAMILY_IPV6],
                        plan->listeners[FAMILY_IPV4],
                        plan->listeners[FAMILY_IPV6]};
    if (descriptors_keep(kept, ARRAY_LEN(kept), err) < 0 || state_claim(err) < 0 ||
        journal_open(&daemon->journal, plan->policy, err) < 0)
        return -1;
    descriptor_release(STDIN_FILENO);
    descriptor_release(STDOUT_FILENO);
    if (setsid() < 0 || chdir("/") < 0 || dup2(daemon->journal.log, STDERR_FILENO) < 0)
        return fail_errno(err, "cannot detach the gateway");
    return 0;
}

static int refuse_id(uid_t id, struct error *err)
{
    error_set(err, errno, "cannot run the gateway under ID %u", id);
    return fail_with_fix(err, "start the container with --cap-add=SETUID --cap-add=SETGID");
}

/* Root stays the saved ID, which the gateway does not inherit, until the certificates that the
 * gateway makes are in a directory that it cannot write. No client has been served by then. */
static int start_gateway(struct daemon *daemon, struct error *err)
{
    uid_t id = daemon->plan->id;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || setgroups(0, NULL) < 0 ||
        setresgid(id, id, id) < 0 || setresuid(id, id, 0) < 0)
        return refuse_id(id, err);
    __attribute__((cleanup(client_files_free))) struct client_files client_files = {
        .seen_at = FIREWALL_DIRECTORY};
    daemon->proxy_runner =
        (struct proxy_runner){journal_event, &daemon->journal, .client_files = &client_files};
    int started = proxy_runner_start(&daemon->proxy_runner, daemon->plan->policy, NULL, err);
    daemon->proxy_runner.client_files = NULL;
    if (started < 0)
        return -1;
    client_files_finish(&client_files);
    if (seteuid(0) < 0)
        return refuse_id(id, err);
    if (client_files_write(&client_files, FIREWALL_DIRECTORY, err) < 0)
        return -1;
    if (setresuid(id, id, id) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return refuse_id(id, err);
    return seteuid(0) < 0 ? 0 : fail(err, "the gateway's process could still become root");
}

static void *serve_clients(void *network)
{
    network_serve(network);
    _exit(EXIT_BAWN);
}

static void take_event(struct daemon *daemon)
{
    automsg struct msg msg = {0};
    autojson json_t *event = msg_receive(daemon->events[0], &msg) > 0 ? msg_json(&msg) : NULL;
    if (event)
        journal_event(&daemon->journal, event);
}

static void take_drops(struct daemon *daemon)
{
    uint8_t bytes[MOST_DATAGRAM];
    ssize_t len = recv(daemon->plan->drops, bytes, sizeof bytes, MSG_DONTWAIT);
    struct cursor datagram = cursor_over(bytes, len > 0 ? (size_t)len : 0);
    for (struct drop drop; drops_next(&datagram, &drop);)
        journal_drop(&daemon->journal, &drop);
}

static void *record_refusals(void *owner)
{
    struct daemon *daemon = owner;
    struct pollfd watched[] = {{.fd = daemon->events[0], .events = POLLIN},
                               {.fd = daemon->plan->drops, .events = POLLIN}};
    while (TEMP_FAILURE_RETRY(poll(watched, ARRAY_LEN(watched), -1)) > 0) {
        if (watched[0].revents)
            take_event(daemon);
        if (watched[1].revents)
            take_drops(daemon);
    }
    _exit(EXIT_BAWN);
}

/* Names get only IPv4 stand-ins, to which there is always a route. The gateway dials either
 * family. */
static int start_threads(struct daemon *daemon, struct error *err)
{
    const struct firewall_plan *plan = daemon->plan;
    /* A copy, since proxy_runner_stop() closes its own while the thread may be sending. */
    int streams = fcntl(daemon->proxy_runner.streams, F_DUPFD_CLOEXEC, 0);
    if (streams < 0 || msg_pair(daemon->events) < 0)
        return fail_errno(err, "cannot start the resolver");
    struct network *network = network_new(plan->policy, daemon->events[1], streams, false);
    for_each_rule (rule, plan->policy, KEY_ALLOW_HOST) {
        if (host_pattern_is_single(rule->host) && rule->host->host.kind == HOST_NAME)
            capture_expect(network_capture(network), &rule->host->host);
    }
    for (size_t i = 0; i < plan->targets.alias_count; i++)
        capture_add_alias(network_capture(network), &plan->targets.aliases[i].address,
                          &plan->targets.aliases[i].name);
    for (size_t i = 0; i < FAMILY_COUNT && plan->listeners[i] >= 0; i++) {
        if (network_adopt(network, plan->resolvers[i], err) < 0 ||
            network_adopt(network, plan->listeners[i], err) < 0)
            return -1;
    }
    pthread_t thread;
    errno = pthread_create(&thread, NULL, record_refusals, daemon);
    if (errno == 0)
        errno = pthread_create(&thread, NULL, serve_clients, network);
    return errno ? fail_errno(err, "cannot start the resolver") : 0;
}

static bool is_released(int starter)
{
    automsg struct msg msg = {0};
    return msg_send(starter, MSG_SERVING, NULL, 0) == 0 && msg_receive(starter, &msg) > 0;
}

static int serve(struct daemon *daemon)
{
    journal_note(&daemon->journal, "started");
    enum proxy_runner_news news = PROXY_RUNNER_RELOAD;
    while ((news = proxy_runner_wait(&daemon->proxy_runner, -1, 0)) == PROXY_RUNNER_RELOAD)
        journal_note(&daemon->journal, "SIGHUP changes nothing; run `bawn firewall` again");
    journal_note(&daemon->journal, news == PROXY_RUNNER_STOP
                                       ? "stopped"
                                       : "the gateway ended, so the network is closed");
    (void)shutdown(daemon->proxy_runner.streams, SHUT_WR);
    proxy_runner_stop(&daemon->proxy_runner);
    int status = news == PROXY_RUNNER_STOP ? EXIT_SUCCESS : EXIT_BAWN;
    journal_finish(&daemon->journal, status);
    return status;
}

static _Noreturn void daemon_main(const struct firewall_plan *plan, int starter)
{
    struct daemon daemon = {.plan = plan};
    struct error err = {0};
    if (detach(&daemon, starter, &err) < 0 || start_gateway(&daemon, &err) < 0 ||
        start_threads(&daemon, &err) < 0) {
        if (msg_send(starter, MSG_FAIL, &err, sizeof err) < 0)
            errno = 0; /* nobody is left to tell */
        _exit(EXIT_BAWN);
    }
    if (!is_released(starter))
        _exit(EXIT_BAWN);
    close_fd(&starter);
    _exit(serve(&daemon));
}

int daemon_start(const struct firewall_plan *plan, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0)
        return fail_errno(err, "cannot start the gateway");
    autoclose int starter = ends[0];
    pid_t pid = fork();
    if (pid == 0)
        daemon_main(plan, ends[1]);
    close_fd(&ends[1]);
    if (pid < 0)
        return fail_errno(err, "cannot start the gateway");
    automsg struct msg msg = {0};
    if (msg_receive(starter, &msg) <= 0)
        return fail(err, "the gateway ended unexpectedly; see " FIREWALL_LOG);
    if (msg.type == MSG_SERVING)
        return steal_fd(&starter);
    msg_read_error(&msg, err);
    return -1;
}

int daemon_release(int starter, struct error *err)
{
    return msg_send(starter, MSG_DETACH, NULL, 0) < 0 ? fail_errno(err, "the gateway ended") : 0;
}
