/* PID 1 of a sandbox whose mounts and network are in place: it starts the command confined, hosts
 * the guard, and ends everything when the command ends. */
#pragma once

#include "sandbox/covers.h"
#include "sandbox/inner_network.h"

struct init {
    const struct launch *launch;
    struct covers *covers; /* NULL in a guest, whose files are arranged from outside */
    struct inner_network network;
    int host_sockets;    /* for the guard; 0 or less for none */
    int host_ports[2];   /* likewise */
    int interlock;       /* for the guard; 0 for none */
    bool starts_at_once; /* no guard, no bounding set, and MSG_READY is the first message */
    /* Called after the last message, in place of exiting, unless it is NULL. */
    void (*leave)(const struct init *init);

    /* The rest starts zeroed. */
    struct guard *guard;
    struct monitor monitor;
    int to_command;         /* until it is released */
    struct policy *updated; /* the last live update */
};

/* Every signal must be blocked in every thread. */
_Noreturn void init_run(struct init *init);
/* Tells the launcher, and ends the sandbox. */
_Noreturn void init_fail(const struct init *init, const struct error *err);
