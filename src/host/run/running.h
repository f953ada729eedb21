/* A run while its sandbox lives, and what the launcher does with that sandbox's messages. */
#pragma once

#include "host/boundary/staging.h"
#include "host/report/report.h"
#include "host/run/checkouts.h"
#include "host/run/run.h"
#include "host/sandbox/job_control.h"
#include "host/secret_files/withholding.h"
#include "host/undo/recording.h"

struct running {
    const struct run *run;
    struct loop loop;
    struct job_control job_control;
    struct sandbox sandbox;
    struct report *report;
    struct staging staging;
    struct withholding withholding;
    struct checkouts checkouts;
    struct recording recording;
    struct plan plan;
    struct strv environment;
    struct buf limits_hit; /* lines for the summary */
    size_t observers_started;
};

/* It must not move afterwards. */
void running_init(struct running *running, const struct run *run);
/* Passes an event to the summary, the event file and the observers. */
void running_take_event(void *owner, const json_t *event);
void running_free(struct running *running);
