/* PID 1 of a sandbox whose mounts and network are in place: it starts the command confined, serves
 * its trapped calls, and ends everything when the command ends. */
#pragma once

#include "inside/monitor/monitor.h"
#include "inside/resolver/network.h"
#include "lib/protocol/start.h"

struct view;

struct pid1 {
    const struct start *start;
    struct network *network; /* from network_open() */
    struct view *view;       /* on the landlock boundary */
    bool starts_at_once;     /* no guard, no bounding set, and MSG_START is the first order */
    /* Called after the last message, in place of exiting, unless it is NULL. */
    void (*leave)(const struct pid1 *pid1);

    /* The rest starts zeroed. */
    struct guard *guard;
    struct monitor monitor;
    int to_command;         /* until it may start */
    struct policy *updated; /* the last live update */
};

/* Every signal must be blocked in every thread. */
_Noreturn void pid1_run(struct pid1 *pid1);
/* Tells the launcher, and ends the sandbox. */
_Noreturn void pid1_fail(const struct pid1 *pid1, const struct error *err);
