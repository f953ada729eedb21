#include "host/run/running.h"

#include "host/git/untracked.h"
#include "host/report/run_log.h"
#include "host/run/environment.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/protocol/advice.h"

enum {
    MOST_LIMIT_TEXT = 1024,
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

void running_take_event(void *owner, const json_t *event)
{
    struct running *running = owner;
    if (!event_matters(event))
        return;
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
    sandbox_answer(&running->sandbox, json_integer_value(json_object_get(question, "id")), false);
}

/* Only a guard tells of changes. A guest with a kernel of its own is not believed. */
static void take_service(void *owner, enum service service, int stream)
{
    struct running *running = owner;
    const struct policy *policy = running->run->policy;
    if (!has_native_guard(policy) && !policy_runs_on(policy, "container"))
        return;
    if (service == SERVICE_UNDO) {
        autofree char *command = run_log_command(running->run->argv);
        recording_start(&running->recording, policy, command, stream);
        return;
    }
    for (size_t i = 0; i < running->observers_started; i++) {
        const struct observer *observer = &running->run->observers[i];
        if (observer->on_service)
            observer->on_service(observer->owner, service, stream);
    }
}

static void prepare_inside(void *owner)
{
    struct running *running = owner;
    running->withholding = (struct withholding){.policy = running->run->policy,
                                                .boundary = running->run->boundary,
                                                .sandbox = &running->sandbox,
                                                .staged = running->staging.stage != NULL};
    withholding_start(&running->withholding);
}

static void take_write(void *owner, const struct msg *msg)
{
    struct running *running = owner;
    if (msg->type == MSG_GIT) {
        checkouts_answer(&running->checkouts, msg);
    } else if (msg->type == MSG_UNTRACKED) {
        record_untracked(running, buf_text(&msg->body));
    } else if (msg->type == MSG_COPY_READ) {
        autojson json_t *read =
            withholding_explain_read(&running->withholding, buf_text(&msg->body));
        if (read)
            running_take_event(running, read);
    } else {
        withholding_take(&running->withholding, msg);
    }
}

void running_init(struct running *running, const struct run *run)
{
    *running = (struct running){.run = run};
    struct sandbox *sandbox = &running->sandbox;
    sandbox_init(sandbox, &running->loop, run->policy);
    sandbox->start_inside = run->boundary->start;
    sandbox->on_event = running_take_event;
    sandbox->on_question = take_question;
    sandbox->on_prepare = prepare_inside;
    sandbox->on_write = take_write;
    sandbox->on_service = take_service;
    sandbox->owner = running;
    sandbox->environment = &running->environment;
}

void running_free(struct running *running)
{
    if (running->report)
        report_free(running->report);
    plan_free(&running->plan);
    strv_free(&running->environment);
    buf_free(&running->limits_hit);
    loop_free(&running->loop);
}
