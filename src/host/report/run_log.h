/* A small record of every run, for `bawn log` and `bawn status`: STATE/runs/log.jsonl, and the one
 * before it. A line has "version", "run", "time" (ns) and "kind". A run has a "start", each
 * distinct event that its summary would show, up to a limit, and an "end". It holds no secret. */
#pragma once

#include "lib/policy/policy.h"

enum {
    RUN_LOG_MOST_EVENTS = 200,
};

/* Zero-initialise it. A log that cannot be written stops no run. */
struct run_log {
    const struct policy *policy;
    uint64_t seen[RUN_LOG_MOST_EVENTS];
    size_t count;
};

/* A command line that is safe to keep and to show. The caller frees it. */
MUST_USE char *run_log_command(char *const *argv);

void run_log_start(struct run_log *log, const struct policy *policy, const char *command);
void run_log_event(struct run_log *log, const json_t *event);
void run_log_end(const struct run_log *log, int exit_status);

/* An array of the lines, oldest first. */
MUST_USE json_t *run_log_read(void);
