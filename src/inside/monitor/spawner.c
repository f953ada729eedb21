#include "inside/monitor/spawner.h"

#include "inside/monitor/monitor.h"
#include "lib/base/mem.h"
#include "lib/protocol/job_request.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

static int adopt(struct msg *msg, const struct job_request *job_request, struct error *err)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (dup2(msg->fds[fd], fd) < 0)
            return fail_errno(err, "cannot pass the standard descriptors on");
        close_fd(&msg->fds[fd]);
    }
    if (chdir(job_request->directory) < 0)
        return fail_errno(err, "cannot enter %s in the sandbox", job_request->directory);
    return 0;
}

static int await(struct monitor *monitor)
{
    sigset_t ended;
    (void)sigemptyset(&ended);
    (void)sigaddset(&ended, SIGCHLD);
    struct pollfd polled[] = {{.fd = signalfd(-1, &ended, SFD_NONBLOCK), .events = POLLIN},
                              {.fd = monitor->channel, .events = POLLIN}};
    int status = 0;
    while (!monitor_reap(monitor, &status)) {
        struct signalfd_siginfo info;
        if (polled[0].fd < 0 || poll(polled, ARRAY_LEN(polled), -1) < 0 ||
            (polled[0].revents && read(polled[0].fd, &info, sizeof info) < 0) ||
            (polled[1].revents && !monitor_serve(monitor))) {
            (void)kill(-monitor->command, SIGKILL);
            (void)kill(monitor->command, SIGKILL);
            return EXIT_BAWN;
        }
    }
    /* Otherwise this exit would hang up on the jobs that the command left in the background. */
    (void)tcsetpgrp(monitor->terminal, getpgrp());
    return msg_send(monitor->channel, MSG_STATUS, &status, sizeof status) < 0 ? EXIT_BAWN : 0;
}

static int monitor_job(struct msg *msg, const struct job_request *job_request)
{
    int channel = msg->fds[JOB_REQUEST_CHANNEL];
    struct monitor monitor;
    struct error err = {0};
    (void)signal(SIGCHLD, SIG_DFL);
    if (adopt(msg, job_request, &err) == 0 &&
        monitor_open(&monitor, channel, &job_request->setting, &err) == 0) {
        monitor.command = fork();
        if (monitor.command == 0)
            job_exec(&monitor, &(struct job){job_request->argv.items,
                                             job_request->environment.items, job_request->setting});
        for (int fd = 0; fd <= STDERR_FILENO; fd++)
            (void)close(fd);
        if (monitor.command > 0)
            return await(&monitor);
        error_set(&err, errno, "cannot start the command");
    }
    return msg_send(channel, MSG_FAIL, &err, sizeof err) < 0 ? 1 : EXIT_BAWN;
}

int spawner_main(void)
{
    sigset_t all;
    (void)sigfillset(&all);
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, number == SIGCHLD ? SIG_IGN : SIG_DFL);
    /* The commands have its uid; not being dumpable keeps them away from its descriptors. */
    if (sigprocmask(SIG_SETMASK, &all, NULL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        prctl(PR_SET_NAME, "bawn") < 0 || dup2(STDOUT_FILENO, STDERR_FILENO) < 0 ||
        msg_send(STDIN_FILENO, MSG_SERVING, NULL, 0) < 0)
        return EXIT_BAWN;
    for (;;) {
        automsg struct msg msg = {0};
        int received = msg_receive(STDIN_FILENO, &msg);
        if (received == 0 || (received < 0 && errno != EMFILE))
            return received == 0 ? 0 : EXIT_BAWN;
        struct job_request job_request = {0};
        struct error err = {0};
        pid_t monitor = job_request_read(&msg, &job_request) == 0 ? fork() : 1;
        if (monitor == 0)
            _exit(monitor_job(&msg, &job_request));
        job_request_free(&job_request);
        error_set(&err, errno, "cannot start the command");
        if (monitor < 0)
            (void)!msg_send(msg.fds[JOB_REQUEST_CHANNEL], MSG_FAIL, &err, sizeof err);
    }
}
