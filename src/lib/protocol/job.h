/* One command, as the launcher and the monitor inside (inside/monitor/monitor.h) speak of it. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strv.h"
#include "lib/protocol/msg.h"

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
/* NULL if the list has no such variable. */
const char *environment_value(const struct strv *environment, const char *name);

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

/* MSG_START. The second fills an empty list. */
MUST_USE int job_send_start(int socket, const struct strv *environment);
MUST_USE bool job_read_start(const struct msg *msg, struct strv *environment);
