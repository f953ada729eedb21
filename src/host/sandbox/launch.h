/* What the launcher gives the inside of a sandbox. */
#pragma once

#include "host/limits/limits.h"
#include "host/stage/stage.h"
#include "lib/base/mem.h"
#include "lib/protocol/plan.h"
#include "lib/protocol/start.h"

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
    /* Those descriptors, and any other that the inside's first process keeps. The launcher closes
     * its own as soon as that process exists. */
    int *inherited;
    size_t inherited_count;
};

/* Adds a descriptor to those, and returns it. It may be -1. */
static inline int launch_inherit(struct launch *launch, int fd)
{
    return *array_add(launch->inherited, launch->inherited_count, fd);
}

/* For the launcher's child. Each grant and each watched directory takes a descriptor. The command
 * gets the old limit. */
static inline void launch_raise_file_limit(const struct launch *launch)
{
    rlim_t most = launch->setting.open_files.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
}

/* For the launcher's child: tells the launcher, for which the run then ends with status 125. */
static inline _Noreturn void launch_fail(const struct launch *launch, const struct error *err)
{
    _exit(msg_send(launch->control, MSG_FAIL, err, sizeof *err) < 0 ? 1 : EXIT_BAWN);
}
