#include "inside/monitor/pid1.h"

#include "inside/guard/guard.h"
#include "inside/landlock/view.h"
#include "inside/monitor/descendants.h"
#include "inside/monitor/pause.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/confine/confine.h"
#include "lib/confine/descriptors.h"
#include "lib/confine/privilege.h"
#include "lib/policy/phrase.h"
#include "lib/policy/secret_file.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/policy_codec.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* From the confined child to its parent, with write() alone. */
struct handover {
    bool confined;
    int listener; /* its number in the child, or -1 without the guard */
    struct error failure;
};

static void before_exit(const void *owner)
{
    const struct pid1 *pid1 = owner;
    if (pid1->leave)
        pid1->leave(pid1);
}

static _Noreturn void leave(const struct pid1 *pid1, int status)
{
    before_exit(pid1);
    _exit(status);
}

void pid1_fail(const struct pid1 *pid1, const struct error *err)
{
    int events = pid1->start->head.descriptors.events;
    leave(pid1, msg_send(events, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
}

/* Takes the command's variables from MSG_START. */
static bool await_start(int socket, const struct start *start, struct job *job)
{
    automsg struct msg msg = {0};
    struct strv environment = {0};
    bool started = msg_receive(socket, &msg) > 0 && job_read_start(&msg, &environment);
    *job = (struct job){start->argv.items, environment.items, start->head.setting};
    return started;
}

static _Noreturn void become_command(const struct pid1 *pid1, int to_parent)
{
    const struct start *start = pid1->start;
    struct handover handover = {.listener = -1};
    struct error *err = &handover.failure;
    autostrv struct strv runnable = {0};
    if (pid1->view)
        view_list_runnable(pid1->view, &runnable);
    struct confinement how = {start->head.watch_reads, start->head.shares_processes,
                              pid1->view ? &runnable : NULL};
    /* Dumpable, so that its parent can take the listener. Nothing else runs in the sandbox yet. */
    if (prctl(PR_SET_DUMPABLE, 1) < 0) {
        error_set(err, errno, "cannot start the command");
    } else if ((pid1->view ? privilege_drop_held : privilege_drop)(err) == 0 &&
               policy_is_guarded(&start->policy)) {
        handover.listener = guard_confine(&start->policy, &how, err);
        handover.confined = handover.listener >= 0;
    } else if (err->text[0] == '\0') {
        handover.confined = guard_confine_weaker(&start->policy, err) == 0;
    }
    struct job job;
    if (write_all(to_parent, &handover, sizeof handover) < 0 || !handover.confined ||
        (pid1->view && msg_send_fds(to_parent, MSG_LISTENER, NULL, 0, &handover.listener, 1) < 0) ||
        !await_start(to_parent, start, &job))
        _exit(EXIT_BAWN);
    close_fd(&handover.listener);
    job_exec(&pid1->monitor, &job);
}

/* Elsewhere the child's sendmsg() would wait for the guard that it is to start. */
static int take_listener(const struct pid1 *pid1, int number_in_child)
{
    automsg struct msg msg = {0};
    if (pid1->view)
        return msg_receive(pid1->to_command, &msg) > 0 && msg.fd_count == 1 ? steal_fd(&msg.fds[0])
                                                                            : -1;
    autoclose int child = (int)syscall(SYS_pidfd_open, pid1->monitor.command, 0);
    return child < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, child, number_in_child, 0);
}

static int start_guard(struct pid1 *pid1, int listener_in_child, struct error *err)
{
    int listener = take_listener(pid1, listener_in_child);
    if (listener < 0) {
        error_set(err, errno, "the guard cannot look into the command");
        return fail_with_fix(err, "%s", SAY(PTRACE_FORBIDDEN));
    }
    const struct start_descriptors *given = &pid1->start->head.descriptors;
    struct guard_config config = {.policy = &pid1->start->policy,
                                  .view = pid1->view,
                                  .network = pid1->network,
                                  .events = given->events,
                                  .watch_reads = pid1->start->head.watch_reads,
                                  .interlock = given->interlock,
                                  .before_exit = before_exit,
                                  .owner = pid1,
                                  .host_ports = {given->host_ports[0], given->host_ports[1]},
                                  .host_sockets = given->host_sockets};
    return guard_start(&config, listener, &pid1->guard, err);
}

/* The command is confined before it may start, so this costs nothing while the gateway starts. */
static int confine_command(struct pid1 *pid1, struct error *err)
{
    int ends[2];
    if (msg_pair(ends) < 0 || (pid1->monitor.command = fork()) < 0)
        return fail_errno(err, "cannot start the command");
    pid1->to_command = ends[0];
    if (pid1->monitor.command == 0)
        become_command(pid1, ends[1]);
    close_fd(&ends[1]);
    descriptors_release_standard();
    if (privilege_keep_ptrace(true) < 0)
        return fail_errno(err, "the guard cannot give up its privileges");
    if (guard_confine_self(err) < 0 || network_start_thread(pid1->network, err) < 0)
        return -1;
    struct handover handover;
    if (read(pid1->to_command, &handover, sizeof handover) != (ssize_t)sizeof handover)
        return fail(err, "the command's process ended before it was confined");
    if (!handover.confined) {
        *err = handover.failure;
        return -1;
    }
    return handover.listener < 0 ? 0 : start_guard(pid1, handover.listener, err);
}

/* In a child of vfork(), which leaves its failure in the parent's `err`. */
static _Noreturn void become_command_at_once(const struct pid1 *pid1, const struct job *job,
                                             struct error *err)
{
    if (privilege_drop_held(err) == 0 && guard_confine_weaker(&pid1->start->policy, err) == 0)
        job_exec(&pid1->monitor, job);
    _exit(EXIT_BAWN);
}

/* Under gVisor, copying this process's memory would take a tenth of the whole start. */
static int start_at_once(struct pid1 *pid1, struct error *err)
{
    struct job job;
    if (!await_start(pid1->start->head.descriptors.orders, pid1->start, &job))
        return fail(err, "the sandbox was not told to start");
    if (network_start_thread(pid1->network, err) < 0 || privilege_drop_bounding(err) < 0)
        return -1;
    char **own_environment = environ;
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (child == 0)
        become_command_at_once(pid1, &job, err); /* NOLINT(clang-analyzer-unix.Vfork) */
    if (child < 0)
        return fail_errno(err, "cannot start the command");
    environ = own_environment;
    pid1->monitor.command = child;
    descriptors_release_standard();
    return err->text[0] == '\0' ? 0 : -1;
}

static int start_command(struct pid1 *pid1, struct error *err)
{
    const struct start_head *head = &pid1->start->head;
    if (chdir(pid1->start->policy.start) < 0)
        return fail_errno(err, "cannot enter %s in the sandbox", pid1->start->policy.start);
    (void)umask(head->setting.umask);
    if (monitor_open(&pid1->monitor, head->descriptors.channel, &head->setting, err) < 0)
        return -1;
    /* The command has the same uid; this keeps it out of this process's memory and descriptors. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail_errno(err, "cannot start the command");
    return pid1->starts_at_once ? start_at_once(pid1, err) : confine_command(pid1, err);
}

/* Nothing may still run, or be half done, when the launcher hears of the end. */
static _Noreturn void finish(struct pid1 *pid1, int status)
{
    descendants_end();
    if (pid1->guard)
        guard_finish(pid1->guard);
    network_flush(pid1->network);
    leave(pid1, msg_send(pid1->monitor.channel, MSG_STATUS, &status, sizeof status) < 0);
}

static int update_policy(struct pid1 *pid1, const struct msg *msg, struct error *err)
{
    autofree struct policy *policy = xcalloc(1, sizeof *policy);
    struct cursor body = cursor_over(msg->body.data, msg->body.len);
    if (policy_read(&body, policy, err) < 0)
        return -1;
    capture_set_policy(pid1->network->capture, policy);
    policy_destroy(pid1->updated);
    pid1->updated = steal(policy);
    /* A server inside may have the port, and then its clients stay its own. */
    (void)!network_add_listed(pid1->network, pid1->updated, &(struct error){0});
    return 0;
}

/* What `bawn allow` orders. Returns an errno or 0. */
static int widen(struct pid1 *pid1, struct msg *msg)
{
    struct codec codec = {.in = cursor_over(msg->body.data, msg->body.len)};
    struct error err = {0};
    if (msg->type == MSG_MOUNT && pid1->view) {
        struct plan plan = {0};
        plan_codec(&codec, &plan);
        if (!codec.failed)
            view_add(pid1->view, &plan);
        plan_free(&plan);
        return codec.failed ? EPROTO : 0;
    }
    if (msg->type == MSG_WIDEN && pid1->guard) {
        autofree struct policy *policy = xcalloc(1, sizeof *policy);
        if (policy_read(&codec.in, policy, &err) < 0)
            return EPROTO;
        guard_widen(pid1->guard, steal(policy)); /* a thread may still read the old one */
        return 0;
    }
    if (msg->type != MSG_PUBLISH)
        return ENOTSUP;
    uint16_t port = 0;
    if (msg->fd_count != 2 || msg_read(msg, &port, sizeof port) < 0)
        return EPROTO;
    int listener = steal_fd(&msg->fds[1]);
    return network_add_published(pid1->network, listener, port, &err) < 0 ? err.code : 0;
}

/* A cover moves with a directory above it, where the next run might not look. */
static void pin_cover(struct pid1 *pid1, const char *path)
{
    const struct policy *policy = &pid1->start->policy;
    if (pid1->guard && secret_files_are_sought_at(policy, path) &&
        verdict_read(policy, path).outcome == OUTCOME_ALLOW)
        guard_pin(pid1->guard, path);
}

static int obey(struct pid1 *pid1, struct error *err)
{
    const struct start_descriptors *given = &pid1->start->head.descriptors;
    automsg struct msg msg = {0};
    if (msg_receive(given->orders, &msg) <= 0)
        leave(pid1, EXIT_BAWN);
    switch (msg.type) {
    case MSG_START:
        if (msg_forward(pid1->to_command, &msg) < 0)
            return fail_errno(err, "cannot start the command");
        close_fd(&pid1->to_command);
        return 0;
    case MSG_POLICY:
        return update_policy(pid1, &msg, err);
    case MSG_MOUNT:
    case MSG_WIDEN:
    case MSG_PUBLISH:
        (void)send(msg.fds[0], &(int){widen(pid1, &msg)}, sizeof(int), MSG_NOSIGNAL);
        return 0;
    case MSG_PROVIDE_FILE:
    case MSG_PROVIDE_HIDE:
        if (pid1->view && view_cover(pid1->view, &msg, err) < 0)
            return -1;
        /* fall through */
    case MSG_COVERED:
        pin_cover(pid1, buf_text(&msg.body));
        return 0;
    case MSG_PAUSE:
        if (msg.fd_count == 1)
            pause_until_closed(msg.fds[0]);
        return 0;
    case MSG_SETTLE:
        if (pid1->guard)
            guard_finish(pid1->guard);
        return msg_send(given->events, MSG_SETTLED, NULL, 0) < 0
                   ? fail_errno(err, "the launcher is gone")
                   : 0;
    default:
        return fail(err, "the guard received a message that it does not know");
    }
}

static int serve(struct pid1 *pid1, struct error *err)
{
    sigset_t wanted;
    (void)sigemptyset(&wanted);
    (void)sigaddset(&wanted, SIGCHLD);
    if (pid1->start->head.shares_processes)
        (void)sigaddset(&wanted, SIGTERM); /* see outer_reaper.h */
    autoclose int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0)
        return fail_errno(err, "cannot watch for signals");
    struct pollfd polled[] = {{.fd = signals, .events = POLLIN},
                              {.fd = pid1->monitor.channel, .events = POLLIN},
                              {.fd = pid1->start->head.descriptors.orders, .events = POLLIN}};
    for (;;) {
        /* A signal for the command waits until there is one. */
        polled[1].fd = pid1->to_command > 0 ? -1 : pid1->monitor.channel;
        (void)poll(polled, ARRAY_LEN(polled), -1);
        struct signalfd_siginfo info = {0};
        int status = 0;
        if (polled[2].revents && obey(pid1, err) < 0)
            return -1;
        if (polled[0].revents && read(signals, &info, sizeof info) > 0 &&
            monitor_reap(&pid1->monitor, &status))
            finish(pid1, status);
        if (info.ssi_signo == SIGTERM)
            leave(pid1, EXIT_BAWN);
        if (polled[1].revents && !monitor_serve(&pid1->monitor))
            finish(pid1, W_EXITCODE(0, SIGKILL));
    }
}

void pid1_run(struct pid1 *pid1)
{
    struct error err = {0};
    if (start_command(pid1, &err) == 0)
        (void)serve(pid1, &err);
    pid1_fail(pid1, &err);
}
