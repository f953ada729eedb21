/* What the launcher gives the inside of a sandbox. */
#pragma once

#include "host/limits/limits.h"
#include "host/stage/stage.h"
#include "lib/protocol/plan.h"
#include "lib/protocol/start.h"

#include <unistd.h>

struct launch {
    const struct policy *policy;
    const struct plan *plan;
    struct strv argv;
    struct job_setting setting;
    const struct limits *limits;    /* may be NULL */
    const struct stage *stage;      /* may be NULL */
    const struct stage *home_stage; /* may be NULL: that of the workspace's home */
    bool watch_reads;               /* report refused reads too */
    bool proxy_ports;               /* serve the proxy protocols on PROXY_HTTP_PORT and its twin */

    /* The inside's ends of three message sockets. */
    int control; /* files, MSG_START and MSG_POLICY in; MSG_EVENT and MSG_FAIL out */
    int channel; /* between the job's monitor and the launcher */
    int streams; /* to the gateway */
    /* A listener on the host's loopback for each rule of KEY_PUBLISH, in their order. */
    struct published *published;
    size_t published_count;
};

/* For the launcher's child: tells the launcher, for which the run then ends with status 125. */
static inline _Noreturn void launch_fail(const struct launch *launch, const struct error *err)
{
    _exit(msg_send(launch->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
}
