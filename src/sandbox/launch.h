/* What the launcher gives the inside of a sandbox. */
#pragma once

#include "limits/limits.h"
#include "sandbox/job.h"
#include "stage/stage.h"

struct launch {
    const struct policy *policy;
    struct job job;
    const struct limits *limits;    /* may be NULL */
    const struct stage *stage;      /* may be NULL */
    const struct stage *home_stage; /* may be NULL: that of the workspace's home */
    bool watch_reads;               /* report refused reads too */
    bool proxy_ports;               /* serve the proxy protocols on PROXY_HTTP_PORT and its twin */
    uint16_t redirected_to;         /* the port, if the boundary itself redirects connections */

    /* The inside's ends of three message sockets. */
    int control; /* MSG_PROVIDE_*, MSG_READY and MSG_POLICY in; MSG_EVENT and MSG_FAIL out */
    int channel; /* between the job's monitor and the front */
    int streams; /* to the gateway */
    /* A listener on the host's loopback for each rule of KEY_PUBLISH, in their order. */
    const int *published;
};

/* Where sandbox-runtime's variables point. */
enum {
    PROXY_HTTP_PORT = 3128,
    PROXY_SOCKS_PORT = 1080,
};

/* Whether the policy is to be held by the guard, and not by mounts alone. */
static inline bool launch_is_guarded(const struct launch *launch)
{
    return !policy_lists(launch->policy, KEY_ALLOW_WEAKER, "guard");
}
