/* The command as its caller sees it: the launcher stands in for it towards the terminal and towards
 * signals, and learns how it ended. The other end is lib/protocol/job.h. */
#pragma once

#include "host/sandbox/terminal.h"

struct job_control {
    struct loop *loop;
    struct terminal terminal;
    struct watch channel;
    struct watch signals;
    struct watch timer;
    int master;       /* of the command's terminal, until it is relayed */
    sigset_t ignored; /* by the caller, and so by the command */
    bool started;
    bool stop_passed; /* a request to stop was passed on */
    bool ended;       /* the channel closed, or the status arrived */
    bool has_status;  /* false at the end means that the sandbox was lost */
    int status;       /* as from waitpid() */
    bool timed_out;
    struct error failure; /* why the command could not be run, if the text is not empty */
};

/* Blocks the signals that it will pass on, so call it before any child or thread is made. Fills in
 * what the command inherits. The launcher must not move afterwards. */
MUST_USE int job_control_open(struct job_control *job_control, struct loop *loop,
                              struct job_setting *setting, struct error *err);
/* Takes the socket to the monitor, and lets go of standard input and output, which the command now
 * has. After `timeout_ms`, unless that is 0, the command is ended. */
void job_control_attach(struct job_control *job_control, int channel, uint64_t timeout_ms);
/* Says that the command may start. Until then the keyboard stays the caller's, and a fatal signal
 * just ends the run. It may be repeated. */
void job_control_start(struct job_control *job_control);
/* Restores the terminal. Signals stay blocked. */
void job_control_close(struct job_control *job_control);
/* Writes the last words of a run that ended with `exit_status` to stderr. While that is full, a
 * signal can end this process. If a signal or the timeout ended the run, the wait is short too. */
void job_control_say(const char *text, int exit_status);
/* After Ctrl-C has ended the command, this does what the terminal would have done: it interrupts
 * the caller's process group, so that a script or a loop stops too. That ends this process. */
void job_control_pass_interrupt(void);
