#include "run/run.h"

#include "base/mem.h"
#include "base/path.h"
#include "base/self.h"
#include "base/text.h"
#include "boundary/staging.h"
#include "policy/verdict.h"
#include "report/event.h"
#include "report/report.h"
#include "run/checkouts.h"
#include "run/ending.h"
#include "run/withholding.h"
#include "sandbox/covers.h"
#include "sandbox/descriptors.h"
#include "sandbox/front.h"
#include "settings/own_home.h"
#include "settings/untracked.h"

enum {
    MOST_LIMIT_TEXT = 1024,
};

struct running {
    const struct run *run;
    struct loop loop;
    struct front front;
    struct box box;
    struct report *report;
    struct staging staging;
    struct withholding withholding;
    struct checkouts checkouts;
    struct buf limits_hit; /* lines for the summary */
    size_t observers_started;
};

static void record_untracked(struct running *running, const char *line)
{
    autostrv struct strv lines = {0};
    struct error err;
    strv_add(&lines, line);
    if (untracked_record(&lines, &err) == 0)
        return;
    autojson json_t *failure = event_failure("write", "bawn's state", err.text);
    report_event(running->report, failure);
}

static void take_event(void *owner, const json_t *event)
{
    struct running *running = owner;
    if (streq(event_text(event, "kind"), UNTRACKED_EVENT)) {
        record_untracked(running, event_text(event, "target"));
        return;
    }
    if (!event_matters(event))
        return;
    if (streq(event_text(event, "kind"), COPY_READ_EVENT)) {
        autojson json_t *read =
            withholding_explain_read(&running->withholding, event_text(event, "target"));
        if (read)
            take_event(owner, read);
        return;
    }
    report_event(running->report, event);
    if (streq(event_text(event, "kind"), "limit") && running->limits_hit.len < MOST_LIMIT_TEXT) {
        autofree char *reason = xstrndup(event_text(event, "reason"), MOST_LIMIT_TEXT);
        text_add_notice(&running->limits_hit, reason);
    }
    for (size_t i = 0; i < running->observers_started; i++) {
        const struct observer *observer = &running->run->observers[i];
        if (observer->on_event)
            observer->on_event(observer->owner, event);
    }
}

static void take_question(void *owner, const json_t *question)
{
    struct running *running = owner;
    for (size_t i = 0; i < running->observers_started; i++) {
        const struct observer *observer = &running->run->observers[i];
        if (observer->on_question && observer->on_question(observer->owner, question))
            return;
    }
    box_answer(&running->box, json_integer_value(json_object_get(question, "id")), false);
}

static void prepare_inside(void *owner)
{
    struct running *running = owner;
    running->withholding = (struct withholding){.policy = running->run->policy,
                                                .boundary = running->run->boundary,
                                                .box = &running->box,
                                                .staged = running->staging.stage != NULL};
    withholding_start(&running->withholding);
}

static void take_write(void *owner, const struct msg *msg)
{
    struct running *running = owner;
    if (msg->type == MSG_GIT)
        checkouts_answer(&running->checkouts, msg);
    else
        withholding_take(&running->withholding, msg);
}

static bool has_native_guard(const struct policy *policy)
{
    const struct rule *boundary = policy_get(policy, KEY_BOUNDARY);
    return (!boundary || streq(boundary->text, "native")) &&
           !policy_lists(policy, KEY_ALLOW_WEAKER, "guard");
}

/* After the user's own libraries, which may wrap the same functions. See guest/preload/retry.c. */
static void add_retry_library(const struct policy *policy, struct strv *environment)
{
    static const char variable[] = "LD_PRELOAD=";
    autofree char *library = self_path("libexec/bawn/retry-ahead-of-libasan.so");
    if (policy->as_srt || !has_native_guard(policy) || strpbrk(library, ": ") ||
        verdict_seen(policy, library).outcome != OUTCOME_ALLOW ||
        layout_find(&policy->layout, library)->kind != AREA_HOST ||
        (!policy->layout.store && path_within(library, "/tmp")))
        return;
    const char *others = "";
    for_each_string (entry, environment) {
        if (starts_with(*entry, variable))
            others = *entry + strlen(variable);
    }
    autofree char *change = xasprintf("%s%s%s%s", variable, others, *others ? ":" : "", library);
    environment_change(environment, change);
}

void run_environment(const struct policy *policy, char *const *inherited, struct strv *environment)
{
    policy_environment(policy, inherited, environment);
    add_retry_library(policy, environment);
    environment_change(environment, "BAWN_SANDBOX=1");
}

static int start_observers(struct running *running, struct error *err)
{
    for (; running->observers_started < running->run->observer_count;
         running->observers_started++) {
        const struct observer *observer = &running->run->observers[running->observers_started];
        if (observer->on_start && observer->on_start(observer->owner, &running->box, err) < 0)
            return -1;
    }
    return 0;
}

static int start(struct running *running, const struct job_setting *setting, struct error *err)
{
    const struct run *run = running->run;
    if (descriptors_check_standard(err) < 0 ||
        report_open(run->policy, run->argv, &running->report, err) < 0 ||
        staging_open(run->boundary, run->policy, &running->staging, err) < 0 ||
        start_observers(running, err) < 0)
        return -1;
    checkouts_start(&running->checkouts, run->policy, running->staging.stage != NULL,
                    has_native_guard(run->policy));
    autostrv struct strv environment = {0};
    run_environment(run->policy, environ, &environment);
    struct launch launch = {.policy = run->policy,
                            .job = {run->argv, environment.items, *setting},
                            .limits = run->limits,
                            .stage = running->staging.stage,
                            .home_stage = running->staging.home,
                            .watch_reads = run->watch_reads,
                            .proxy_ports = run->proxy_ports};
    running->box.start_inside = run->boundary->start;
    int channel = box_start(&running->box, launch, err);
    if (channel < 0)
        return -1;
    const struct rule *timeout = policy_get(run->policy, KEY_TIMEOUT);
    front_attach(&running->front, channel, timeout && !run->untimed ? timeout->number : 0);
    return 0;
}

static void note_limit(struct running *running, const char *reason)
{
    autojson json_t *event = event_failure("limit", "", reason);
    take_event(running, event);
}

static void settle_files(struct running *running, struct run_result *result)
{
    autojson json_t *events = json_array();
    struct error err = {0};
    checkouts_finish(&running->checkouts, events);
    if (staging_apply(&running->staging, running->run->policy, events, &err) < 0) {
        result->exit_status = EXIT_BAWN;
        if (result->failure.text[0] == '\0')
            result->failure = err;
    }
    for (size_t i = 0; i < json_array_size(events); i++)
        take_event(running, json_array_get(events, i));
}

static void conclude(struct running *running, struct run_result *result)
{
    const struct run *run = running->run;
    autostrv struct strv reasons = {0};
    bool out_of_memory =
        ending_explain(run->policy, run->limits, running->front.timed_out, &reasons);
    for_each_string (reason, &reasons)
        note_limit(running, *reason);
    buf_add_text(&result->summary, buf_text(&running->limits_hit));
    bool lost = ending_take(&running->front, result);
    if (lost && out_of_memory) {
        result->exit_status = EXIT_SIGNAL_BASE + SIGKILL;
    } else if (running->box.failure.text[0] != '\0') {
        result->failure = running->box.failure;
        result->exit_status = EXIT_BAWN;
    } else if (lost) {
        error_set(&result->failure, 0,
                  "the sandbox's first process, which holds the guard, was killed; the command and "
                  "everything it started ended with it");
    }
}

void run_command(const struct run *run, struct run_result *result)
{
    *result = (struct run_result){.exit_status = EXIT_BAWN};
    struct running running = {.run = run};
    box_init(&running.box, &running.loop, run->policy);
    running.box.on_event = take_event;
    running.box.on_question = take_question;
    running.box.on_prepare = prepare_inside;
    running.box.on_write = take_write;
    running.box.owner = &running;
    struct job_setting setting;
    if (front_open(&running.front, &running.loop, &setting, &result->failure) < 0)
        return;
    bool started = start(&running, &setting, &result->failure) == 0;
    while (started && !running.front.ended) {
        if (running.box.ready)
            front_start(&running.front);
        loop_turn(&running.loop);
    }
    bool orderly = started && running.box.ready && running.front.has_status;
    front_close(&running.front);
    box_stop(&running.box, orderly);
    withholding_finish(&running.withholding);
    if (started)
        conclude(&running, result);
    settle_files(&running, result);
    if (running.report)
        report_finish(running.report, result->exit_status, &result->summary);
    if (orderly && !run->watch_reads)
        ending_name_absent(run->policy, environ, result->exit_status, &result->summary);
    for (size_t i = 0; i < running.observers_started; i++) {
        const struct observer *observer = &run->observers[i];
        if (observer->on_end)
            observer->on_end(observer->owner, result->exit_status, &result->summary);
    }
    stage_close(running.staging.stage, &result->summary);
    own_home_finish(run->policy, &result->summary);
    if (running.report)
        report_free(running.report);
    buf_free(&running.limits_hit);
    loop_free(&running.loop);
}
