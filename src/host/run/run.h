/* One run from start to end: the stage, the sandbox, the command, and the record of it. */
#pragma once

#include "host/boundary/boundary.h"
#include "host/sandbox/sandbox.h"
#include "host/settings/settings.h"

/* Something that takes part in a run from outside. Each callback may be NULL. */
struct observer {
    /* The sandbox is starting; the sandbox and its loop last until on_end. */
    int (*on_start)(void *owner, struct sandbox *sandbox, struct error *err);
    void (*on_event)(void *owner, const json_t *event);
    /* Returns whether it will answer, with sandbox_answer(). */
    bool (*on_question)(void *owner, const json_t *question);
    /* The sandbox is gone. Lines for the user go in `summary`. */
    void (*on_end)(void *owner, int exit_status, struct buf *summary);
    void *owner;
    /* As in struct sandbox, for all but SERVICE_UNDO. */
    void (*on_service)(void *owner, enum service service, int stream);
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
    bool interrupted;   /* by Ctrl-C: the caller ends with job_control_pass_interrupt() */
};

/* What the user asked for. Zero-initialise what is not wanted. */
struct run_request {
    const struct settings_request *settings;
    char *const *argv;
    const char *learn; /* --learn */
    int control_fd;    /* it has passed channel_check() */
    const char *label; /* as in struct live_setup */
    uint64_t ask_timeout_ms;
    int failure_status;            /* stands for EXIT_BAWN when bawn itself failed */
    const struct observer *server; /* of a named sandbox */
};

/* The whole of a run, from loading the policy to printing the summary. Returns the exit status. */
int run_requested(const struct run_request *request);
/* Its middle, for a policy that is loaded. It blocks signals for good, and gives standard input and
 * output away to the command. */
void run_command(const struct run *run, struct run_result *result);
/* Its end: prints the result, and returns the exit status. */
int run_conclude(struct run_result *result);
