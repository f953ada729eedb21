/* The guard: the command has no right to write, and the guard performs the writes that the
 * policy allows on its behalf. */
#pragma once

#include "lib/policy/policy.h"

struct guard;
struct network;
struct view;

struct guard_config {
    const struct policy *_Atomic policy; /* lives as long as the process */
    struct network *network;
    struct view *view; /* only on the landlock boundary */
    int events;        /* message socket to the launcher */
    bool watch_reads;  /* --learn: also report reads that hidden paths refuse */
    /* The host's /proc/net/unix, opened before the network namespace was left, or 0. It only
     * serves to explain why an abstract socket of the host is out of reach. */
    int host_sockets;
    int host_ports[2]; /* likewise its tcp and tcp6, to explain a port of its loopback */
    int interlock;     /* from guard_open_interlock() */
    /* Unless it is NULL, the thread that fails calls this after MSG_FAIL and before it exits. */
    void (*before_exit)(const void *owner);
    const void *owner;
};

/* For init, which must have the command's root and umask. Takes the listener and serves it from
 * threads of its own until the process ends. They keep no capability but CAP_SYS_PTRACE, to read
 * the arguments of a caller that is not dumpable. They use the signal SIGRTMAX, which this blocks
 * in the calling thread. If the guard fails later, it sends MSG_FAIL and ends the process. */
MUST_USE int guard_start(const struct guard_config *config, int listener, struct guard **started,
                         struct error *err);

/* For init, when the command has ended and before its status is sent: completes the writes and
 * the events that are still due. The guard goes on serving. */
void guard_finish(struct guard *guard);

/* When no process is left: removes what they made that no namespace takes with it, and ends
 * the notices for undo. */
void guard_clean(struct guard *guard);

/* See checker_widen(). */
void guard_widen(struct guard *guard, const struct policy *policy);
/* See checker_pin(). */
void guard_pin(struct guard *guard, const char *path);
