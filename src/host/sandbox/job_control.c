#include "host/sandbox/job_control.h"

#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/confine/descriptors.h"
#include "lib/protocol/msg.h"

#include <limits.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

enum {
    GRACE_AFTER_TIMEOUT_MS = 2000,
    LAST_WORDS_SECONDS = 2,
};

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
static bool stop_until_deadline(const struct job_control *job_control, int number, bool whole_group)
{
    timer_t alarm = 0;
    bool timed = job_control->timer.deadline != 0;
    if (timed) {
        struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
        int64_t left = job_control->timer.deadline - now_ms();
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

static void resume(struct job_control *job_control)
{
    terminal_signal(&job_control->terminal, SIGCONT,
                    terminal_take(&job_control->terminal) ? JOB_FOREGROUND : JOB_BACKGROUND);
}

static void command_stopped(struct job_control *job_control, int number)
{
    struct terminal *terminal = &job_control->terminal;
    bool wants_terminal = number == SIGTTIN || number == SIGTTOU;
    bool had_terminal = terminal->taken;
    terminal->wanted |= wants_terminal;
    if (wants_terminal && terminal_take(terminal)) {
        terminal_signal(&job_control->terminal, SIGCONT, JOB_FOREGROUND);
        return;
    }
    /* A stop that came from inside may be undone from inside, and nobody would wake the launcher.
     */
    if (!wants_terminal && !had_terminal && !job_control->stop_passed)
        return;
    terminal_yield(terminal);
    bool continued =
        stop_until_deadline(job_control, number, had_terminal && terminal->suspend_typed);
    terminal->suspend_typed = job_control->stop_passed = false;
    /* An orphaned process group cannot stop, and will never be given the terminal either. */
    if (continued)
        return;
    if (wants_terminal)
        terminal_signal(&job_control->terminal, SIGHUP, JOB_GROUP);
    resume(job_control);
}

void job_control_start(struct job_control *job_control)
{
    job_control->started = true;
    if (job_control->master >= 0)
        terminal_attach(&job_control->terminal, job_control->loop, steal_fd(&job_control->master));
}

static void channel_ready(void *owner, short happened)
{
    (void)happened;
    struct job_control *job_control = owner;
    automsg struct msg msg = {0};
    int status = 0;
    if (msg_receive(job_control->channel.fd, &msg) <= 0) {
        job_control->ended = true;
    } else if (msg.type == MSG_TERMINAL && msg.fd_count == 1 &&
               job_control->terminal.inner.fd < 0) {
        close_fd(&job_control->master);
        job_control->master = steal_fd(&msg.fds[0]);
        if (job_control->started)
            job_control_start(job_control);
    } else if (msg.type == MSG_FAIL) {
        msg_read_error(&msg, &job_control->failure);
    } else if (msg.type == MSG_STATUS && msg_read(&msg, &status, sizeof status) == 0) {
        int number = WSTOPSIG(status);
        job_control->status = status;
        job_control->ended = job_control->has_status = !WIFSTOPPED(status);
        if (!job_control->ended && number >= SIGSTOP && number <= SIGTTOU)
            command_stopped(job_control, number);
    }
    if (job_control->ended)
        job_control->channel.events = 0;
}

static void signal_ready(void *owner, short happened)
{
    (void)happened;
    struct job_control *job_control = owner;
    struct signalfd_siginfo info;
    if (read(job_control->signals.fd, &info, sizeof info) != (ssize_t)sizeof info ||
        job_control->ended)
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGWINCH)
        terminal_resize(&job_control->terminal);
    bool from_keyboard = number == SIGINT || number == SIGQUIT || number == SIGTSTP;
    bool fatal = (number == SIGINT || number == SIGQUIT || number == SIGTERM) &&
                 !sigismember(&job_control->ignored, number);
    if (!job_control->started && fatal) {
        job_control->ended = job_control->has_status = true;
        job_control->status = W_EXITCODE(0, number);
    } else if (number == SIGCONT) {
        resume(job_control);
    } else if (number != SIGWINCH || !job_control->terminal.taken) {
        job_control->stop_passed |= number == SIGTSTP;
        job_control->terminal.interrupt_typed |= number == SIGINT && info.ssi_code == SI_KERNEL;
        bool to_group = from_keyboard || info.ssi_code == SI_KERNEL;
        terminal_signal(&job_control->terminal, number, to_group ? JOB_GROUP : JOB_COMMAND);
    }
}

static void time_is_up(void *owner, short happened)
{
    (void)happened;
    struct job_control *job_control = owner;
    if (job_control->timed_out) {
        /* The owner ends the sandbox now, whatever state its monitor is in. */
        job_control->ended = true;
        return;
    }
    job_control->timed_out = true;
    terminal_signal(&job_control->terminal, SIGTERM, JOB_GROUP);
    terminal_signal(&job_control->terminal, SIGCONT, JOB_GROUP);
    job_control->timer.deadline = now_ms() + GRACE_AFTER_TIMEOUT_MS;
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

int job_control_open(struct job_control *job_control, struct loop *loop,
                     struct job_setting *setting, struct error *err)
{
    *job_control = (struct job_control){.loop = loop, .channel.fd = -1, .master = -1};
    memset(setting, 0, sizeof *setting);
    note_inheritance(setting);
    job_control->ignored = setting->ignored;
    static const int own[] = {SIGCHLD, SIGPIPE, SIGTTIN, SIGTTOU, SIGXFSZ};
    sigset_t passed;
    (void)sigfillset(&passed);
    if (sigprocmask(SIG_BLOCK, &passed, &setting->blocked) < 0)
        return fail_errno(err, "cannot block signals");
    for_each_in (number, own)
        (void)sigdelset(&passed, *number);
    int fd = signalfd(-1, &passed, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return fail_errno(err, "cannot watch for signals");
    job_control->signals = (struct watch){fd, POLLIN, 0, signal_ready, job_control};
    terminal_open(&job_control->terminal, setting);
    return 0;
}

void job_control_attach(struct job_control *job_control, int channel, uint64_t timeout_ms)
{
    job_control->channel = (struct watch){channel, POLLIN, 0, channel_ready, job_control};
    job_control->terminal.channel = channel;
    int64_t deadline = timeout_ms ? now_ms() + (int64_t)timeout_ms : 0;
    job_control->timer = (struct watch){-1, 0, deadline, time_is_up, job_control};
    descriptor_release(STDIN_FILENO);
    descriptor_release(STDOUT_FILENO);
    loop_add(job_control->loop, &job_control->channel);
    loop_add(job_control->loop, &job_control->signals);
    loop_add(job_control->loop, &job_control->timer);
}

void job_control_close(struct job_control *job_control)
{
    terminal_close(&job_control->terminal, job_control->loop);
    loop_remove(job_control->loop, &job_control->channel);
    loop_remove(job_control->loop, &job_control->signals);
    loop_remove(job_control->loop, &job_control->timer);
    close_fd(&job_control->master);
    close_fd(&job_control->channel.fd);
    close_fd(&job_control->signals.fd);
}

void job_control_say(const char *text, int exit_status)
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

void job_control_pass_interrupt(void)
{
    suffer(SIGINT, true);
}
