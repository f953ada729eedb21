/* Answers the guard's questions about the workspace's repository (lib/checks/checkout.h). */
#pragma once

#include "host/git/versions.h"
#include "lib/protocol/msg.h"

struct checkouts {
    struct git_versions versions;
    bool began_empty; /* the workspace, and nothing has been cloned into it yet */
    bool staged;
};

/* `announced` says that a guard will tell of the first write to the repository. */
void checkouts_start(struct checkouts *checkouts, const struct policy *policy, bool staged,
                     bool announced);
void checkouts_answer(struct checkouts *checkouts, const struct msg *msg);
/* Adds the events for the summary to an array. */
void checkouts_finish(struct checkouts *checkouts, json_t *events);
