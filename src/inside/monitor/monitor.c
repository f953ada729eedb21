#include "inside/monitor/monitor.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/phrase.h"
#include "lib/protocol/msg.h"

#include <fcntl.h>
#include <sys/wait.h>

static int open_terminal(struct monitor *monitor, const struct job_setting *setting)
{
    autoclose int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0)
        return -1;
    monitor->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    /* gVisor has only the older way. */
    char path[32];
    if (monitor->terminal < 0 && ptsname_r(master, path, sizeof path) == 0)
        monitor->terminal = open(path, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (monitor->terminal < 0 || tcsetattr(monitor->terminal, TCSANOW, &setting->modes) < 0 ||
        ioctl(monitor->terminal, TIOCSWINSZ, &setting->size) < 0 ||
        ioctl(monitor->terminal, TIOCSCTTY, 0) < 0)
        return -1;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (setting->on_terminal[fd] && dup2(monitor->terminal, fd) < 0)
            return -1;
    }
    return msg_send_fds(monitor->channel, MSG_TERMINAL, NULL, 0, &master, 1);
}

int monitor_open(struct monitor *monitor, int channel, const struct job_setting *setting,
                 struct error *err)
{
    *monitor = (struct monitor){.channel = channel, .terminal = -1, .command = -1};
    sigset_t all;
    (void)sigfillset(&all);
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || (setsid() < 0 && getsid(0) != getpid()))
        return fail_errno(err, "cannot start a session for the command");
    if (setting->has_terminal && open_terminal(monitor, setting) < 0)
        return fail_errno(err, "cannot give the command a terminal");
    return 0;
}

static void explain_exec_failure(char *const *argv, struct error *err)
{
    const char *program = argv[0];
    error_set(err, errno, "cannot run %s", program);
    if (err->code != ENOENT)
        return;
    if (starts_with(program, "/tmp/") && access(program, F_OK) < 0)
        error_set_fix(err, "%s %s", SAY(TMP_IS_PRIVATE), program);
    else if (strpbrk(program, " =") ||
             streq_any(program, "cd", "export", "source", ".", "set", "ulimit"))
        error_set_fix(err, "%s", SAY(USE_DASH_C));
    else if (text_match("--", streq, (const char *const *)argv))
        error_set_fix(err, "%s", SAY(REPEAT_THE_OPTION));
}

void job_exec(const struct monitor *monitor, const struct job *job)
{
    (void)setpgid(0, 0);
    if (job->setting.in_foreground)
        (void)tcsetpgrp(monitor->terminal, getpid());
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&job->setting.ignored, number) == 1)
            (void)signal(number, SIG_IGN);
    }
    (void)sigprocmask(SIG_SETMASK, &job->setting.blocked, NULL);
    (void)setrlimit(RLIMIT_NOFILE, &job->setting.open_files);
    (void)umask(job->setting.umask);
    /* execvp() looks for the program in the PATH of this environment. */
    environ = job->envp ? (char **)job->envp : (char *[]){NULL};
    (void)execvp(job->argv[0], job->argv);
    struct error err = {0};
    explain_exec_failure(job->argv, &err);
    int status = err.code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    _exit(msg_send(monitor->channel, MSG_FAIL, &err, sizeof err) < 0 ? EXIT_BAWN : status);
}

static void deliver(struct monitor *monitor, const struct job_signal *order)
{
    pid_t group = monitor->terminal >= 0 ? tcgetpgrp(monitor->terminal) : -1;
    if (group > 0 && group != getpgrp())
        monitor->foreground = group;
    else if (monitor->foreground <= 0 || kill(-monitor->foreground, 0) < 0)
        monitor->foreground = monitor->command;
    if (order->target == JOB_FOREGROUND)
        (void)tcsetpgrp(monitor->terminal, monitor->foreground);
    if (order->target == JOB_BACKGROUND)
        (void)tcsetpgrp(monitor->terminal, getpgrp());
    if (order->target == JOB_COMMAND || kill(-monitor->foreground, order->number) < 0 ||
        order->number == SIGCONT)
        (void)kill(monitor->command, order->number);
}

bool monitor_serve(struct monitor *monitor)
{
    automsg struct msg msg = {0};
    if (msg_receive(monitor->channel, &msg) <= 0)
        return false;
    struct job_signal order;
    if (msg.type == MSG_SIGNAL && msg_read(&msg, &order, sizeof order) == 0)
        deliver(monitor, &order);
    return true;
}

bool monitor_reap(const struct monitor *monitor, int *status)
{
    for (pid_t child = 0; (child = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0;) {
        if (child != monitor->command)
            continue;
        if (!WIFSTOPPED(*status))
            return true;
        if (msg_send(monitor->channel, MSG_STATUS, status, sizeof *status) < 0)
            (void)kill(child, SIGKILL);
    }
    return false;
}
