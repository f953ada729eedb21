#include "sandbox/init.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/msg.h"
#include "base/path.h"
#include "guard/guard.h"
#include "policy/verdict.h"
#include "sandbox/descriptors.h"
#include "sandbox/forget.h"
#include "sandbox/privilege.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    COVER_POLL_MS = 100,
    MOST_CHANGED = 16,
    MOST_SIGNAL_READS = 1024,
};

/* From the confined child to init, with write() alone. */
struct handover {
    bool confined;
    int listener; /* its number in the child, or -1 without the guard */
    struct error failure;
};

static void before_exit(const void *owner)
{
    const struct init *init = owner;
    if (init->leave)
        init->leave(init);
}

static _Noreturn void leave(const struct init *init, int status)
{
    before_exit(init);
    _exit(status);
}

void init_fail(const struct init *init, const struct error *err)
{
    leave(init, msg_send(init->launch->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
}

static int update_policy(struct init *init, const struct msg *msg, struct error *err)
{
    autojson json_t *document = msg_json(msg);
    autofree struct policy *policy = xcalloc(1, sizeof *policy);
    if (policy_from_json(document, policy, err) < 0)
        return -1;
    capture_set_policy(network_capture(init->network.served), policy);
    policy_destroy(init->updated);
    init->updated = steal(policy);
    return 0;
}

/* A cover moves with a directory above it, where the next run might not look. */
static int cover(struct init *init, const struct msg *msg, struct error *err)
{
    const struct policy *policy = init->launch->policy;
    const char *path = buf_text(&msg->body);
    if (init->guard && policy->workspace && path_within(path, policy->workspace) &&
        verdict_read(policy, path).outcome == OUTCOME_ALLOW)
        guard_pin(init->guard, path);
    return covers_obey(init->covers, msg, err);
}

/* Returns the type of the message that it acted on. */
static int obey_launcher(struct init *init, struct error *err)
{
    automsg struct msg msg = {0};
    if (msg_receive(init->launch->control, &msg) <= 0)
        return fail(err, "the launcher is gone");
    const char *text = buf_text(&msg.body);
    int result = 0;
    if (msg.type == MSG_PROVIDE_ENV)
        forget_variable(init->launch, text);
    if (msg.type == MSG_PROVIDE_ENV)
        result =
            msg_forward(init->to_command, &msg) < 0 ? fail_errno(err, "cannot set a variable") : 0;
    else if (msg.type == MSG_PROVIDE_HIDE || msg.type == MSG_PROVIDE_FILE)
        result = cover(init, &msg, err);
    else if (msg.type == MSG_POLICY)
        result = update_policy(init, &msg, err);
    else if (msg.type != MSG_READY)
        result = fail(err, "init received a message that it does not know");
    return result < 0 ? -1 : (int)msg.type;
}

/* For the confined child: takes the provided variables until init says MSG_READY. */
static bool await_start(int to_init, char *const *inherited, struct strv *environment)
{
    for (char *const *entry = inherited; entry && *entry; entry++)
        strv_add(environment, *entry);
    automsg struct msg msg = {0};
    while (msg_receive(to_init, &msg) > 0 && msg.type == MSG_PROVIDE_ENV)
        environment_change(environment, buf_text(&msg.body));
    return msg.type == MSG_READY;
}

static _Noreturn void become_command(struct init *init, int to_init)
{
    const struct launch *launch = init->launch;
    struct handover handover = {.listener = -1};
    struct error *err = &handover.failure;
    /* Dumpable, so that init can take the listener. Nothing else runs in the sandbox yet. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0) {
        error_set(err, errno, "cannot start the command");
    } else if (privilege_drop(err) == 0 && launch_is_guarded(launch)) {
        handover.listener = guard_confine(launch->policy, launch->watch_reads, err);
        handover.confined = handover.listener >= 0;
    } else if (err->text[0] == '\0') {
        handover.confined = guard_confine_weaker(launch->policy, err) == 0;
    }
    struct strv environment = {0};
    if (write_all(to_init, &handover, sizeof handover) < 0 || !handover.confined ||
        !await_start(to_init, launch->job.envp, &environment))
        _exit(EXIT_BAWN);
    close_fd(&handover.listener);
    struct job job = launch->job;
    job.envp = environment.items;
    job_exec(&init->monitor, &job);
}

static int start_guard(struct init *init, int listener_in_child, struct error *err)
{
    const struct launch *launch = init->launch;
    autoclose int child = (int)syscall(SYS_pidfd_open, init->monitor.command, 0);
    int listener = child < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, child, listener_in_child, 0);
    if (listener < 0) {
        error_set(err, errno, "the guard cannot look into the command");
        return fail_with_fix(err, "kernel.yama.ptrace_scope=3 or a security module forbids it; "
                                  "--allow-weaker guard runs with mounts alone");
    }
    struct guard_config config = {.policy = launch->policy,
                                  .capture = network_capture(init->network.served),
                                  .streams = launch->streams,
                                  .events = launch->control,
                                  .watch_reads = launch->watch_reads,
                                  .interlock = init->interlock,
                                  .before_exit = before_exit,
                                  .owner = init,
                                  .host_ports = {init->host_ports[0], init->host_ports[1]},
                                  .host_sockets = init->host_sockets > 0 ? init->host_sockets : 0};
    return guard_start(&config, listener, &init->guard, err);
}

static void release_standard(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        descriptor_release(fd);
}

static int confine_command(struct init *init, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0 || (init->monitor.command = fork()) < 0)
        return fail_errno(err, "cannot start the command");
    init->to_command = ends[0];
    if (init->monitor.command == 0)
        become_command(init, ends[1]);
    close_fd(&ends[1]);
    release_standard();
    /* A guest's init is a program of its own, and has inherited nothing. */
    if (init->covers)
        forget_inherited(init->launch);
    if (init->covers && covers_refresh(init->covers, -1, err) < 0)
        return -1;
    struct handover handover;
    if (read(init->to_command, &handover, sizeof handover) != (ssize_t)sizeof handover)
        return fail(err, "the command's process ended before it was confined");
    if (!handover.confined) {
        *err = handover.failure;
        return -1;
    }
    return handover.listener < 0 ? 0 : start_guard(init, handover.listener, err);
}

/* In a child of vfork(), which leaves its failure in the parent's `err`. */
static _Noreturn void become_command_at_once(const struct init *init, struct error *err)
{
    if (privilege_drop_held(err) == 0 && guard_confine_weaker(init->launch->policy, err) == 0)
        job_exec(&init->monitor, &init->launch->job);
    _exit(EXIT_BAWN);
}

/* Under gVisor, copying init's memory would take a tenth of the whole start. */
static int start_at_once(struct init *init, struct error *err)
{
    init->to_command = -1;
    int received = obey_launcher(init, err);
    if (received != MSG_READY)
        return received < 0 ? -1 : fail(err, "init was not told to start");
    char **own_environment = environ;
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        become_command_at_once(init, err); /* NOLINT(clang-analyzer-unix.Vfork) */
    if (child < 0)
        return fail_errno(err, "cannot start the command");
    environ = own_environment;
    init->monitor.command = child;
    release_standard();
    return err->text[0] == '\0' ? 0 : -1;
}

/* The command is confined first, so that this costs nothing while the gateway is still starting. */
static int start_when_ready(struct init *init, struct error *err)
{
    int received = confine_command(init, err);
    bool covered_more = false;
    while (received >= 0 && received != MSG_READY) {
        received = obey_launcher(init, err);
        covered_more |= received == MSG_PROVIDE_FILE || received == MSG_PROVIDE_HIDE;
    }
    if (received < 0 || (covered_more && covers_refresh(init->covers, -1, err) < 0))
        return -1;
    if (msg_send(init->to_command, MSG_READY, NULL, 0) < 0)
        return fail_errno(err, "cannot start the command");
    close_fd(&init->to_command);
    return 0;
}

static int start_command(struct init *init, struct error *err)
{
    const struct launch *launch = init->launch;
    if (monitor_open(&init->monitor, launch->channel, &launch->job.setting, err) < 0)
        return -1;
    /* The command has init's uid; this keeps it out of init's memory and descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno(err, "cannot start the command");
    return init->starts_at_once ? start_at_once(init, err) : start_when_ready(init, err);
}

static void send_last_events(struct init *init)
{
    if (init->guard)
        guard_finish(init->guard);
    if (init->covers)
        covers_report_reads(init->covers, init->launch->control);
}

/* Nothing may still run, or be half done, when the launcher hears of the end. */
static _Noreturn void finish(struct init *init, int status)
{
    (void)kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0) {
    }
    send_last_events(init);
    network_flush(init->network.served);
    leave(init, msg_send(init->launch->channel, MSG_STATUS, &status, sizeof status) < 0);
}

/* A later MSG_READY marks the end of one command in a sandbox that goes on, and is echoed. */
static int settle(struct init *init, struct error *err)
{
    send_last_events(init);
    if (msg_send(init->launch->control, MSG_READY, NULL, 0) < 0)
        return fail_errno(err, "the launcher is gone");
    return 0;
}

/* The watched directories that gained a name. -1 stands for all of them. */
struct changed {
    int directories[MOST_CHANGED];
    size_t count;
};

static void note_change(struct changed *changed, int directory)
{
    for (size_t i = 0; i < changed->count; i++) {
        if (changed->directories[i] == directory || changed->directories[i] < 0)
            return;
    }
    if (directory < 0 || changed->count == MOST_CHANGED)
        *changed = (struct changed){{-1}, 1};
    else
        changed->directories[changed->count++] = directory;
}

/* Every waiting notice is read before any is acted on. A burst of new files would otherwise queue
 * a pass over the covers for each few, ahead of the notice that a hidden file was replaced. */
static int take_signals(struct init *init, int signals, struct error *err)
{
    struct signalfd_siginfo infos[32];
    struct changed changed = {0};
    ssize_t len = sizeof infos;
    for (int round = 0; len == (ssize_t)sizeof infos && round < MOST_SIGNAL_READS; round++) {
        len = read(signals, infos, sizeof infos);
        for (ssize_t i = 0; i < len / (ssize_t)sizeof *infos; i++) {
            int status = 0;
            if (infos[i].ssi_signo != SIGCHLD)
                note_change(&changed, infos[i].ssi_signo == SIGIO ? -1 : infos[i].ssi_fd);
            else if (monitor_reap(&init->monitor, &status))
                finish(init, status);
        }
    }
    for (size_t i = 0; init->covers && i < changed.count; i++) {
        if (covers_refresh(init->covers, changed.directories[i], err) < 0)
            return -1;
    }
    return 0;
}

static int serve(struct init *init, struct error *err)
{
    sigset_t wanted;
    (void)sigemptyset(&wanted);
    (void)sigaddset(&wanted, SIGCHLD);
    (void)sigaddset(&wanted, SIGIO);
    (void)sigaddset(&wanted, SIGRTMIN);
    autoclose int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return fail_errno(err, "cannot watch for signals");
    struct pollfd polled[] = {{.fd = signals, .events = POLLIN},
                              {.fd = init->launch->channel, .events = POLLIN},
                              {.fd = init->launch->control, .events = POLLIN}};
    for (int64_t polled_at = now_ms();;) {
        bool polling = init->covers && covers_need_polling(init->covers);
        (void)poll(polled, ARRAY_LEN(polled), polling ? COVER_POLL_MS : -1);
        if (polling && now_ms() - polled_at >= COVER_POLL_MS) {
            if (covers_refresh(init->covers, -1, err) < 0)
                return -1;
            polled_at = now_ms();
        }
        int received = polled[2].revents ? obey_launcher(init, err) : 0;
        bool covered_more = received == MSG_PROVIDE_FILE || received == MSG_PROVIDE_HIDE;
        if (received < 0 || (received == MSG_READY && settle(init, err) < 0) ||
            (covered_more && covers_refresh(init->covers, -1, err) < 0) ||
            (polled[0].revents && take_signals(init, signals, err) < 0))
            return -1;
        if (polled[1].revents && !monitor_serve(&init->monitor))
            finish(init, W_EXITCODE(0, SIGKILL));
    }
}

void init_run(struct init *init)
{
    struct error err = {0};
    if (start_command(init, &err) == 0)
        (void)serve(init, &err);
    init_fail(init, &err);
}
