#include "tools/firewall/daemon.h"

#include "host/report/report.h"
#include "host/report/summary.h"
#include "inside/resolver/network.h"
#include "lib/base/io.h"
#include "lib/base/lock.h"
#include "lib/base/mem.h"
#include "lib/base/thread.h"
#include "lib/confine/descriptors.h"
#include "lib/protocol/advice.h"
#include "tools/firewall/drops.h"
#include "tools/firewall/state.h"
#include "tools/proxy/proxy_runner.h"

#include <fcntl.h>
#include <grp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <time.h>

enum {
    MOST_DATAGRAM = 8192,
    MOST_LOG_BYTES = 4 << 20,
};

struct daemon {
    const struct firewall_plan *plan;
    struct proxy_runner runner;
    int events[2];         /* from the resolver */
    int log;               /* FIREWALL_LOG, which has the refusals in words */
    struct report *report; /* for the policy's event file */
    pthread_mutex_t lock;  /* for those two */
};

/* The confined user decides how much is refused, so the log starts over when it is full. */
static void append(const struct daemon *daemon, const char *text, const json_t *event)
{
    char stamp[sizeof "2000-01-01T00:00:00Z"] = "";
    struct tm now;
    if (gmtime_r(&(time_t){time(NULL)}, &now))
        (void)strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%SZ", &now);
    autobuf struct buf lines = {0};
    if (lseek(daemon->log, 0, SEEK_END) > MOST_LOG_BYTES && ftruncate(daemon->log, 0) == 0)
        buf_printf(&lines, "%s the log was full, and starts over\n", stamp);
    buf_printf(&lines, "%s ", stamp);
    text_escape(&lines, text, strlen(text));
    buf_add_char(&lines, '\n');
    autojson json_t *shown = json_copy((json_t *)event);
    if (shown) {
        event_advise(shown, daemon->plan->policy);
        summary_explain(shown, "  ", &lines);
    }
    (void)!write_all(daemon->log, lines.data, lines.len); /* a full disk must not stop filtering */
}

static void log_note(struct daemon *daemon, const char *text)
{
    hold_lock(&daemon->lock);
    append(daemon, text, NULL);
}

static void log_event(void *owner, const json_t *event)
{
    struct daemon *daemon = owner;
    autofree char *what = event_headline(event);
    hold_lock(&daemon->lock);
    report_event(daemon->report, event);
    if (!streq(event_text(event, "outcome"), "allow"))
        append(daemon, what, event);
}

static bool is_multicast(const struct host *address)
{
    return address->kind == HOST_IPV4 ? IN_MULTICAST((uint32_t)address->address[0] << 24)
                                      : address->address[0] == UINT8_MAX;
}

static void log_drop(struct daemon *daemon, const struct drop *drop)
{
    /* Announcements, and the self-check. */
    if (is_multicast(&drop->address))
        return;
    struct verdict verdict = verdict_connect(daemon->plan->policy, &drop->address, drop->port);
    if (drop->protocol != IPPROTO_TCP)
        verdict = (struct verdict){.reason = "only TCP leaves the container"};
    else if (verdict_allows(&verdict))
        verdict = (struct verdict){.reason = "the connection is older than the firewall"};
    verdict.outcome = OUTCOME_DENY;
    autofree char *target = host_format(&drop->address, drop->port);
    autojson json_t *event = event_verdict("connect", target, &verdict);
    log_event(daemon, event);
}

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
    if (descriptors_keep(kept, ARRAY_LEN(kept), err) < 0 || state_claim(err) < 0)
        return -1;
    daemon->log = open(FIREWALL_LOG, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (daemon->log < 0)
        return fail_errno(err, "cannot write " FIREWALL_LOG);
    char name[] = "bawn firewall";
    if (report_open(plan->policy, (char *[]){name, NULL}, &daemon->report, err) < 0)
        return -1;
    descriptor_release(STDIN_FILENO);
    descriptor_release(STDOUT_FILENO);
    if (setsid() < 0 || chdir("/") < 0 || dup2(daemon->log, STDERR_FILENO) < 0)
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
    daemon->runner = (struct proxy_runner){.on_event = log_event, .owner = daemon};
    if (proxy_runner_start(&daemon->runner, daemon->plan->policy, NULL, &client_files, err) < 0)
        return -1;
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
        log_event(daemon, event);
}

static void take_drops(struct daemon *daemon)
{
    uint8_t bytes[MOST_DATAGRAM];
    ssize_t len = recv(daemon->plan->drops, bytes, sizeof bytes, MSG_DONTWAIT);
    struct cursor datagram = cursor_over(bytes, len > 0 ? (size_t)len : 0);
    for (struct drop drop; drops_next(&datagram, &drop);)
        log_drop(daemon, &drop);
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
    int streams = fcntl(daemon->runner.streams, F_DUPFD_CLOEXEC, 0);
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
    if (thread_start(record_refusals, daemon) < 0 || thread_start(serve_clients, network) < 0)
        return fail_errno(err, "cannot start the resolver");
    return 0;
}

static int serve(struct daemon *daemon)
{
    log_note(daemon, "started");
    enum proxy_runner_news news = PROXY_RUNNER_RELOAD;
    while ((news = proxy_runner_wait(&daemon->runner, -1, 0)) == PROXY_RUNNER_RELOAD)
        log_note(daemon, "SIGHUP changes nothing; run `bawn firewall` again");
    log_note(daemon,
             news == PROXY_RUNNER_STOP ? "stopped" : "the gateway ended, so the network is closed");
    (void)shutdown(daemon->runner.streams, SHUT_WR);
    proxy_runner_stop(&daemon->runner);
    int status = news == PROXY_RUNNER_STOP ? EXIT_SUCCESS : EXIT_BAWN;
    autobuf struct buf unshown = {0};
    hold_lock(&daemon->lock);
    report_finish(daemon->report, status, &unshown);
    return status;
}

static _Noreturn void daemon_main(const struct firewall_plan *plan, int starter)
{
    struct daemon daemon = {.plan = plan, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error err = {0};
    if (detach(&daemon, starter, &err) < 0 || start_gateway(&daemon, &err) < 0 ||
        start_threads(&daemon, &err) < 0) {
        (void)!msg_send(starter, MSG_FAIL, &err, sizeof err);
        _exit(EXIT_BAWN);
    }
    automsg struct msg detach_order = {0};
    if (msg_send(starter, MSG_SERVING, NULL, 0) < 0 || msg_receive(starter, &detach_order) <= 0)
        _exit(EXIT_BAWN);
    close_fd(&starter);
    _exit(serve(&daemon));
}

int daemon_start(const struct firewall_plan *plan, struct error *err)
{
    autoclose int starter = -1;
    pid_t pid = msg_fork(&starter);
    if (pid == 0)
        daemon_main(plan, starter);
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
