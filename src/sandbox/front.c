#include "sandbox/front.h"

#include "base/io.h"
#include "base/mem.h"
#include "base/msg.h"
#include "sandbox/descriptors.h"

#include <limits.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

enum {
    GRACE_AFTER_TIMEOUT_MS = 2000,
    LAST_WORDS_SECONDS = 2,
};

static void signal_job(void *owner, int number, enum job_target target)
{
    struct front *front = owner;
    struct job_signal order = {number, target};
    /* If the monitor is gone, the channel's end says so next. */
    if (msg_send(front->channel.fd, MSG_SIGNAL, &order, sizeof order) < 0)
        return;
}

/* Lets a blocked signal take its default action, on this process or on its whole group. */
static void suffer(int number, bool whole_group)
{
    sigset_t only;
    (void)sigemptyset(&only);
    (void)sigaddset(&only, number);
    (void)kill(whole_group ? 0 : getpid(), number);
    (void)sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The command's other processes run on while the launcher is stopped, and a command can stop
 * itself. So the kernel is told to wake the launcher when the time is up. Returns whether it was
 * continued. */
static bool stop_until_deadline(const struct front *front, int number, bool whole_group)
{
    timer_t alarm = 0;
    bool timed = front->timer.deadline != 0;
    if (timed) {
        struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
        int64_t left = front->timer.deadline - now_ms();
        /* It repeats, in case it first comes before the stop. */
        struct itimerspec when = {.it_value = {left / 1000, left % 1000 * 1000000},
                                  .it_interval.tv_sec = 1};
        if (left <= 0 || timer_create(CLOCK_MONOTONIC, &wake, &alarm) < 0)
            return false;
        (void)timer_settime(alarm, 0, &when, NULL);
    }
    suffer(number, whole_group);
    sigset_t pending;
    bool continued = sigpending(&pending) == 0 && sigismember(&pending, SIGCONT) == 1;
    if (timed)
        (void)timer_delete(alarm);
    return continued;
}

static void resume(struct front *front)
{
    signal_job(front, SIGCONT, terminal_take(&front->terminal) ? JOB_FOREGROUND : JOB_BACKGROUND);
}

static void command_stopped(struct front *front, int number)
{
    struct terminal *terminal = &front->terminal;
    bool wants_terminal = number == SIGTTIN || number == SIGTTOU;
    bool had_terminal = terminal->taken;
    terminal->wanted |= wants_terminal;
    if (wants_terminal && terminal_take(terminal)) {
        signal_job(front, SIGCONT, JOB_FOREGROUND);
        return;
    }
    /* A stop that came from inside may be undone from inside, and nobody would wake the launcher.
     */
    if (!wants_terminal && !had_terminal && !front->stop_passed)
        return;
    terminal_yield(terminal);
    bool continued = stop_until_deadline(front, number, had_terminal && terminal->suspend_typed);
    terminal->suspend_typed = front->stop_passed = false;
    /* An orphaned process group cannot stop, and will never be given the terminal either. */
    if (continued)
        return;
    if (wants_terminal)
        signal_job(front, SIGHUP, JOB_GROUP);
    resume(front);
}

void front_start(struct front *front)
{
    front->started = true;
    if (front->master >= 0)
        terminal_attach(&front->terminal, front->loop, steal_fd(&front->master));
}

static void channel_ready(void *owner, short happened)
{
    (void)happened;
    struct front *front = owner;
    automsg struct msg msg = {0};
    int status = 0;
    if (msg_receive(front->channel.fd, &msg) <= 0) {
        front->ended = true;
    } else if (msg.type == MSG_TERMINAL && msg.fd_count == 1 && front->terminal.inner.fd < 0) {
        close_fd(&front->master);
        front->master = steal_fd(&msg.fds[0]);
        if (front->started)
            front_start(front);
    } else if (msg.type == MSG_FAIL) {
        msg_read_error(&msg, &front->failure);
    } else if (msg.type == MSG_STATUS && msg_read(&msg, &status, sizeof status) == 0) {
        int number = WSTOPSIG(status);
        front->status = status;
        front->ended = front->has_status = !WIFSTOPPED(status);
        if (!front->ended && number >= SIGSTOP && number <= SIGTTOU)
            command_stopped(front, number);
    }
    if (front->ended)
        front->channel.events = 0;
}

static void signal_ready(void *owner, short happened)
{
    (void)happened;
    struct front *front = owner;
    struct signalfd_siginfo info;
    if (read(front->signals.fd, &info, sizeof info) != (ssize_t)sizeof info || front->ended)
        return;
    int number = (int)info.ssi_signo;
    bool from_keyboard = number == SIGINT || number == SIGQUIT || number == SIGTSTP;
    if (!front->started && (number == SIGINT || number == SIGQUIT || number == SIGTERM)) {
        front->ended = front->has_status = true;
        front->status = W_EXITCODE(0, number);
    } else if (number == SIGCONT) {
        resume(front);
    } else if (number == SIGWINCH && front->terminal.taken) {
        terminal_resize(&front->terminal);
    } else {
        if (number == SIGWINCH)
            terminal_resize(&front->terminal);
        front->stop_passed |= number == SIGTSTP;
        front->terminal.interrupt_typed |= number == SIGINT && info.ssi_code == SI_KERNEL;
        bool to_group = from_keyboard || info.ssi_code == SI_KERNEL;
        signal_job(front, number, to_group ? JOB_GROUP : JOB_COMMAND);
    }
}

static void time_is_up(void *owner, short happened)
{
    (void)happened;
    struct front *front = owner;
    if (front->timed_out) {
        /* The owner ends the sandbox now, whatever state its monitor is in. */
        front->ended = true;
        return;
    }
    front->timed_out = true;
    signal_job(front, SIGTERM, JOB_GROUP);
    signal_job(front, SIGCONT, JOB_GROUP);
    front->timer.deadline = now_ms() + GRACE_AFTER_TIMEOUT_MS;
}

static void note_inheritance(struct job_setting *setting)
{
    (void)sigemptyset(&setting->ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            (void)sigaddset(&setting->ignored, number);
    }
    setting->umask = umask(0);
    (void)umask(setting->umask);
    (void)getrlimit(RLIMIT_NOFILE, &setting->open_files);
    /* bawn's own children must be waited for. */
    (void)signal(SIGCHLD, SIG_DFL);
}

int front_open(struct front *front, struct loop *loop, struct job_setting *setting,
               struct error *err)
{
    *front = (struct front){.loop = loop, .channel.fd = -1, .master = -1};
    memset(setting, 0, sizeof *setting);
    note_inheritance(setting);
    static const int own[] = {SIGCHLD, SIGPIPE, SIGTTIN, SIGTTOU, SIGXFSZ};
    sigset_t passed;
    (void)sigfillset(&passed);
    if (sigprocmask(SIG_BLOCK, &passed, &setting->blocked) < 0)
        return fail_errno(err, "cannot block signals");
    for (size_t i = 0; i < ARRAY_LEN(own); i++)
        (void)sigdelset(&passed, own[i]);
    int fd = signalfd(-1, &passed, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return fail_errno(err, "cannot watch for signals");
    front->signals = (struct watch){fd, POLLIN, 0, signal_ready, front};
    front->terminal = (struct terminal){.signal_job = signal_job, .owner = front};
    terminal_open(&front->terminal, setting);
    return 0;
}

void front_attach(struct front *front, int channel, uint64_t timeout_ms)
{
    front->channel = (struct watch){channel, POLLIN, 0, channel_ready, front};
    int64_t deadline = timeout_ms ? now_ms() + (int64_t)timeout_ms : 0;
    front->timer = (struct watch){-1, 0, deadline, time_is_up, front};
    descriptor_release(STDIN_FILENO);
    descriptor_release(STDOUT_FILENO);
    loop_add(front->loop, &front->channel);
    loop_add(front->loop, &front->signals);
    loop_add(front->loop, &front->timer);
}

void front_close(struct front *front)
{
    terminal_close(&front->terminal, front->loop);
    loop_remove(front->loop, &front->channel);
    loop_remove(front->loop, &front->signals);
    loop_remove(front->loop, &front->timer);
    close_fd(&front->master);
    close_fd(&front->channel.fd);
    close_fd(&front->signals.fd);
}

void front_say(const char *text, int exit_status)
{
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t blocked;
    (void)sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < ARRAY_LEN(ending); i++)
        (void)sigdelset(&blocked, ending[i]);
    bool hurried = exit_status == EXIT_TIMEOUT || exit_status > EXIT_SIGNAL_BASE;
    struct timespec patience = {.tv_sec = LAST_WORDS_SECONDS};
    struct pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT};
    for (size_t len = 0; (len = strnlen(text, PIPE_BUF)) > 0; text += len) {
        if (ppoll(&room, 1, hurried ? &patience : NULL, &blocked) == 0 ||
            write_all(STDERR_FILENO, text, len) < 0)
            return;
    }
}

int front_exit_status(const struct front *front)
{
    if (front->timed_out)
        return EXIT_TIMEOUT;
    if (!front->has_status)
        return EXIT_BAWN;
    return WIFSIGNALED(front->status) ? EXIT_SIGNAL_BASE + WTERMSIG(front->status)
                                      : WEXITSTATUS(front->status);
}

bool front_was_interrupted(const struct front *front)
{
    return front->terminal.interrupt_typed && front->has_status && WIFSIGNALED(front->status) &&
           WTERMSIG(front->status) == SIGINT;
}

void front_pass_interrupt(void)
{
    suffer(SIGINT, true);
}
