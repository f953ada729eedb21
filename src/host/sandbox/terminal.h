/* The relay between the user's terminal and the command's. The user's never enters the sandbox, so
 * nothing inside can type into it, read it while in the background, or signal its processes.
 *
 * The relay takes the keyboard, in raw mode, only when the command is meant to have it: from the
 * start if standard input and output are both the terminal, and otherwise once the command asks
 * for it. So `bawn run ... | less` leaves the keyboard to less. */
#pragma once

#include "host/sandbox/escapes.h"
#include "lib/base/buf.h"
#include "lib/base/loop.h"
#include "lib/protocol/job.h"

struct terminal {
    struct watch outer;
    struct watch inner;
    struct buf to_outer;
    struct buf to_inner;
    struct escape_filter filter;
    struct termios saved;
    bool is_input;    /* standard input is the terminal */
    bool is_output;   /* and standard output */
    bool wanted;      /* the command should have the keyboard whenever bawn is in the foreground */
    bool taken;       /* the terminal is in raw mode */
    bool listening;   /* keys are being read, or watched for */
    bool inner_ended; /* nothing inside has its terminal open */
    bool interrupt_typed;
    bool suspend_typed;
    int channel; /* to the job's monitor, once that exists; it stays the caller's */
};

/* Finds the user's terminal, if there is one, and describes it in `setting`. The struct is zeroed.
 */
void terminal_open(struct terminal *terminal, struct job_setting *setting);
/* Takes the master of the command's terminal and starts relaying. */
void terminal_attach(struct terminal *terminal, struct loop *loop, int master);

/* Takes the keyboard if it is wanted and bawn is in the foreground. Returns whether it has it. */
bool terminal_take(struct terminal *terminal);
/* Passes on the pending output and restores the terminal's modes. */
void terminal_yield(struct terminal *terminal);
/* Has the monitor signal the job, or give it or deny it the terminal. */
void terminal_signal(const struct terminal *terminal, int number, enum job_target target);
void terminal_resize(const struct terminal *terminal);
void terminal_close(struct terminal *terminal, struct loop *loop);
