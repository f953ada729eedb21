/* A job as a message (MSG_JOB), for a sandbox that is already running. */
#pragma once

#include "base/msg.h"
#include "sandbox/job.h"

/* Its descriptors, in the order in which they are sent. */
enum {
    ORDER_CHANNEL = 3, /* after standard input, output and error */
    ORDER_FDS,
};

struct order {
    struct job_setting setting;
    char *directory;
    struct strv argv;
    struct strv environment;
};

MUST_USE int order_send(int socket, const struct order *order, const int fds[ORDER_FDS]);
/* Fills a zeroed order. The descriptors stay in the message. */
MUST_USE int order_read(const struct msg *msg, struct order *order);
void order_free(struct order *order);
