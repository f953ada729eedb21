/* The command as its caller sees it: the launcher stands in for it towards the terminal and towards
 * signals, and learns how it ended. The other end is sandbox/job.h. */
#pragma once

#include "sandbox/terminal.h"

struct front {
    struct loop *loop;
    struct terminal terminal;
    struct watch channel;
    struct watch signals;
    struct watch timer;
    int master; /* of the command's terminal, until it is relayed */
    bool started;
    bool stop_passed; /* a request to stop was passed on */
    bool ended;       /* the channel closed, or the status arrived */
    bool has_status;  /* false at the end means that the sandbox was lost */
    int status;       /* as from waitpid() */
    bool timed_out;
    struct error failure; /* why the command could not be run, if the text is not empty */
};

/* Blocks the signals that it will pass on, so call it before any child or thread is made. Fills in
 * what the command inherits. The front must not move afterwards. */
MUST_USE int front_open(struct front *front, struct loop *loop, struct job_setting *setting,
                        struct error *err);
/* Takes the socket to the monitor, and lets go of standard input and output, which the command now
 * has. After `timeout_ms`, unless that is 0, the command is ended. */
void front_attach(struct front *front, int channel, uint64_t timeout_ms);
/* Says that the command may start. Until then the keyboard stays the caller's, and a fatal signal
 * just ends the run. It may be repeated. */
void front_start(struct front *front);
/* Restores the terminal. Signals stay blocked. */
void front_close(struct front *front);
/* Writes the last words of a run that ended with `exit_status` to stderr. While that is full, a
 * signal can end this process. If a signal or the timeout ended the run, the wait is short too. */
void front_say(const char *text, int exit_status);

/* The status for bawn to exit with. */
int front_exit_status(const struct front *front);
/* Whether Ctrl-C ended the command. */
bool front_was_interrupted(const struct front *front);
/* Then this does what the terminal would have done: it interrupts the caller's process group, so
 * that a script or a loop stops too. That ends this process. */
void front_pass_interrupt(void);
