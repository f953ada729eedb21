/* One command inside the sandbox, and its monitor: the leader of the command's session, which gives
 * it a terminal, passes signals on and reports its status. The other end is sandbox/front.h. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#include <signal.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>

/* What the command would have inherited without a sandbox. Plain data, so it can be sent. */
struct job_setting {
    bool has_terminal;
    bool in_foreground;
    bool on_terminal[3]; /* by standard descriptor */
    struct termios modes;
    struct winsize size;
    sigset_t blocked;
    sigset_t ignored;
    struct rlimit open_files;
    mode_t umask;
};

struct job {
    char *const *argv;
    char *const *envp;
    struct job_setting setting;
};

/* Applies "NAME=VALUE", or "NAME" to remove one, to a list of variables. */
void environment_change(struct strv *environment, const char *change);

enum job_target {
    JOB_COMMAND,
    JOB_GROUP,      /* whichever process group has the terminal, as for a key */
    JOB_FOREGROUND, /* the command's group, after giving it the terminal */
    JOB_BACKGROUND, /* the same, after taking the terminal away */
};

/* The body of MSG_SIGNAL. */
struct job_signal {
    int number;
    enum job_target target;
};

struct monitor {
    int channel; /* message socket to the front */
    int terminal;
    pid_t command;
    pid_t foreground; /* the group that had the terminal before it was taken away */
};

/* Makes the caller a session leader with every signal blocked. If the job has a terminal, puts a
 * new one in place of the host's on the standard descriptors and sends its master to the front. */
MUST_USE int monitor_open(struct monitor *monitor, int channel, const struct job_setting *setting,
                          struct error *err);

/* For the monitor's child: becomes the command. If that fails it sends MSG_FAIL and exits with
 * status 126 or 127. */
_Noreturn void job_exec(const struct monitor *monitor, const struct job *job);

/* Acts on one message from the front. Returns false when the front is gone. */
bool monitor_serve(struct monitor *monitor);

/* Reaps every child that has ended and reports a stop of the command. Returns true, with the wait
 * status, once the command has ended; the caller then sends that as MSG_STATUS. */
bool monitor_reap(const struct monitor *monitor, int *status);
