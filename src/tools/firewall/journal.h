/* Where the daemon's refusals go: FIREWALL_LOG in words, and the policy's event file. */
#pragma once

#include "host/report/report.h"
#include "tools/firewall/drops.h"

#include <pthread.h>

/* Threads may share it. */
struct journal {
    const struct policy *policy;
    struct report *report;
    int log;
    pthread_mutex_t lock;
};

/* As root. The journal lasts as long as the process. */
MUST_USE int journal_open(struct journal *journal, const struct policy *policy, struct error *err);
void journal_note(struct journal *journal, const char *text);
/* `owner` is the journal. */
void journal_event(void *owner, const json_t *event);
void journal_drop(struct journal *journal, const struct drop *drop);
void journal_finish(struct journal *journal, int status);
