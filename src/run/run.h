/* One run from start to end: the stage, the sandbox, the command, and the record of it. */
#pragma once

#include "boundary/boundary.h"
#include "sandbox/box.h"

/* Something that takes part in a run from outside. Each callback may be NULL. */
struct observer {
    /* The sandbox is starting; the box and its loop last until on_end. */
    int (*on_start)(void *owner, struct box *box, struct error *err);
    void (*on_event)(void *owner, const json_t *event);
    /* Returns whether it will answer, with box_answer(). */
    bool (*on_question)(void *owner, const json_t *question);
    /* The sandbox is gone. Lines for the user go in `summary`. */
    void (*on_end)(void *owner, int exit_status, struct buf *summary);
    void *owner;
};

struct run {
    const struct policy *policy;
    char *const *argv;
    const struct boundary *boundary; /* from boundary_choose() */
    const struct limits *limits;     /* may be NULL */
    const struct observer *observers;
    size_t observer_count;
    bool watch_reads;
    bool proxy_ports;
    bool untimed; /* the time limit is for the commands that join, not for this one */
};

struct run_result {
    int exit_status;
    /* Why the run or its command could not start or go on, if the text is not empty. */
    struct error failure;
    struct buf summary; /* for stderr, ready to print */
    bool interrupted;   /* by Ctrl-C: the caller ends with front_pass_interrupt() */
};

/* Blocks signals for good, and gives standard input and output away to the command. */
void run_command(const struct run *run, struct run_result *result);

/* Adds the variables that the command starts with. */
void run_environment(const struct policy *policy, char *const *inherited, struct strv *environment);
