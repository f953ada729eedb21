/* A job as a message (MSG_JOB), for a sandbox that is already running. */
#pragma once

#include "lib/protocol/job.h"
#include "lib/protocol/msg.h"

/* Its descriptors, in the order in which they are sent. */
enum {
    JOB_REQUEST_CHANNEL = 3, /* after standard input, output and error */
    JOB_REQUEST_FDS,
};

struct job_request {
    struct job_setting setting;
    char *directory;
    struct strv argv;
    struct strv environment;
};

MUST_USE int job_request_send(int socket, const struct job_request *request,
                              const int fds[JOB_REQUEST_FDS]);
/* Fills a zeroed request. The descriptors stay in the message. */
MUST_USE int job_request_read(const struct msg *msg, struct job_request *request);
void job_request_free(struct job_request *request);

/* With this alone, the guard's program is the command of a named sandbox, and takes such jobs. */
#define SPAWNER_FLAG "--serve-jobs"
