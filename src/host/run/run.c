/* A run from top to bottom: load, plan, start, wait, report. */
#include "host/run/run.h"

#include "host/boundary/staging.h"
#include "host/git/untracked.h"
#include "host/home/own_home.h"
#include "host/live/learn.h"
#include "host/live/live.h"
#include "host/plan/complete.h"
#include "host/report/report.h"
#include "host/report/run_log.h"
#include "host/report/say.h"
#include "host/run/checkouts.h"
#include "host/run/ending.h"
#include "host/run/environment.h"
#include "host/run/load.h"
#include "host/sandbox/acl_ids.h"
#include "host/secret_files/withholding.h"
#include "host/settings/agent.h"
#include "host/undo/recording.h"
#include "lib/base/mem.h"
#include "lib/confine/descriptors.h"
#include "lib/protocol/advice.h"
#include "lib/protocol/event.h"

enum {
    MOST_LIMIT_TEXT = 1024,
};

/* A run while its sandbox lives. */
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
    struct buf limits_hit; /* lines for the summary */
    size_t observers_started;
};

static void run_observed(const struct run_request *request, struct policy *policy, struct run run,
                         struct run_result *result)
{
    struct learn *learn =
        request->learn ? learn_new(request->learn, policy, &result->failure) : NULL;
    if (request->learn && !learn)
        return;
    struct live *live =
        live_new(&(struct live_setup){request->settings, run.argv, request->control_fd,
                                      request->ask_timeout_ms, request->label, &result->failure});
    struct observer observers[3];
    run.observers = observers;
    if (request->server)
        observers[run.observer_count++] = *request->server;
    if (learn)
        observers[run.observer_count++] = learn_observer(learn);
    /* Last, so that the file of --learn is there when a controller hears of the end. */
    observers[run.observer_count++] = live_observer(live);
    run_command(&run, result);
    live_free(live);
    learn_free(learn);
}

/* Load: the policy, the boundary and the limits. run_command() takes the steps that follow. */
int run_requested(const struct run_request *request)
{
    autopolicy struct policy policy = {0};
    autostrv struct strv command = {0};
    struct limits *limits = NULL;
    struct run_result result = {.exit_status = EXIT_BAWN};
    struct run run = {.policy = &policy,
                      .watch_reads = request->learn != NULL,
                      .proxy_ports = request->settings->base == BASE_SRT,
                      .untimed = request->server != NULL};
    if (load_for_run(request, &policy, &run.boundary, &limits, &result.failure) == 0) {
        agent_command(&policy, request->argv, &command);
        run.argv = command.items;
        run.limits = limits;
        run_observed(request, &policy, run, &result);
        agents_finish(&policy, &result.summary);
    } else if (request->control_fd > 0 && (request->label || request->settings->base != BASE_SRT)) {
        live_tell_failure(request->control_fd, &result.failure);
    }
    limits_free(limits);
    if (request->failure_status && result.exit_status == EXIT_BAWN &&
        result.failure.text[0] != '\0')
        result.exit_status = request->failure_status;
    return run_conclude(&result);
}

/* Plan: all that the sandbox will be, before any of its processes exists. */
static int plan(struct running *running, struct error *err)
{
    const struct run *run = running->run;
    struct staging *staging = &running->staging;
    if (descriptors_check_standard(err) < 0 ||
        report_open(run->policy, run->argv, &running->report, err) < 0 ||
        staging_open(run->boundary, run->policy, staging, err) < 0)
        return -1;
    run_environment(run->policy, environ, &running->sandbox.environment);
    return plan_complete(run->policy, run->boundary->bit, staging->stage, staging->home,
                         &running->plan, err);
}

/* Start: the observers, init or another boundary's supervisor, the covers of secret files, and
 * perhaps the gateway. */
static int start(struct running *running, const struct job_setting *setting, struct error *err)
{
    const struct run *run = running->run;
    for (; running->observers_started < run->observer_count; running->observers_started++) {
        const struct observer *observer = &run->observers[running->observers_started];
        if (observer->on_start && observer->on_start(observer->owner, &running->sandbox, err) < 0)
            return -1;
    }
    checkouts_start(&running->checkouts, run->policy, running->staging.stage != NULL,
                    has_native_guard(run->policy));
    autostrv struct strv argv = {0};
    strv_extend(&argv, run->argv);
    struct launch launch = {.policy = run->policy,
                            .plan = &running->plan,
                            .argv = argv,
                            .setting = *setting,
                            .limits = run->limits,
                            .stage = running->staging.stage,
                            .home_stage = running->staging.home,
                            .watch_reads = run->watch_reads,
                            .proxy_ports = run->proxy_ports};
    autoclose int channel = sandbox_start(&running->sandbox, launch, run->boundary->start, err);
    if (channel < 0)
        return -1;
    running->withholding = (struct withholding){.policy = run->policy,
                                                .boundary = run->boundary,
                                                .sandbox = &running->sandbox,
                                                .staged = running->staging.stage != NULL};
    withholding_start(&running->withholding);
    if (sandbox_admit_command(&running->sandbox, err) < 0)
        return -1;
    const struct rule *timeout = policy_get(run->policy, KEY_TIMEOUT);
    job_control_attach(&running->job_control, steal_fd(&channel),
                       timeout && !run->untimed ? timeout->number : 0);
    return 0;
}

/* Passes an event to the summary, the event file and the observers. */
static void take_event(void *owner, const json_t *event)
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
static void take_service(struct running *running, enum service service, int stream)
{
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

static void take_request(void *owner, const struct msg *msg)
{
    struct running *running = owner;
    const char *text = buf_text(&msg->body);
    if (msg->type == MSG_SERVICE && msg->fd_count == 1 && msg->body.len == 1) {
        take_service(running, (enum service)text[0], msg->fds[0]);
    } else if (msg->type == MSG_ACL) {
        acl_answer(msg);
    } else if (msg->type == MSG_GIT) {
        checkouts_answer(&running->checkouts, msg);
    } else if (msg->type == MSG_UNTRACKED) {
        record_untracked(running, text);
    } else if (msg->type == MSG_COPY_READ) {
        autojson json_t *read = withholding_explain_read(&running->withholding, text);
        if (read)
            take_event(running, read);
    } else if (msg->type == MSG_CLAIM || msg->type == MSG_EDIT || msg->type == MSG_REFRESH) {
        withholding_take(&running->withholding, msg);
    }
}

/* Wait, while the functions above take what the sandbox sends. Returns whether the command was seen
 * to end. */
static bool wait_for_end(struct running *running)
{
    while (!running->job_control.ended) {
        if (running->sandbox.ready)
            job_control_start(&running->job_control);
        loop_turn(&running->loop);
    }
    return running->sandbox.ready && running->job_control.has_status;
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
    for_each_json (event, events)
        take_event(running, event);
}

static void conclude(struct running *running, struct run_result *result)
{
    const struct run *run = running->run;
    autostrv struct strv reasons = {0};
    bool out_of_memory =
        ending_explain(run->policy, run->limits, running->job_control.timed_out, &reasons);
    for_each_string (reason, &reasons) {
        autojson json_t *event = event_failure("limit", "", *reason);
        take_event(running, event);
    }
    buf_add_text(&result->summary, buf_text(&running->limits_hit));
    bool lost = ending_take(&running->job_control, result);
    /* After a signal that ends a run before its start, the inside fails only for being cut off. */
    bool cancelled = !running->sandbox.ready && running->job_control.has_status;
    if (lost && out_of_memory) {
        result->exit_status = EXIT_SIGNAL_BASE + SIGKILL;
    } else if (running->sandbox.failure.text[0] != '\0' && !cancelled) {
        result->failure = running->sandbox.failure;
        result->exit_status = EXIT_BAWN;
    } else if (lost) {
        error_set(&result->failure, 0,
                  "the sandbox's first process, which holds the guard, was killed; the command and "
                  "everything it started ended with it");
    }
}

/* Report: the files that are left to settle, the summary, and the observers' last words. */
static void report(struct running *running, bool ended, struct run_result *result)
{
    const struct run *run = running->run;
    settle_files(running, result);
    if (running->report)
        report_finish(running->report, result->exit_status, &result->summary);
    recording_finish(&running->recording, &result->summary);
    if (ended && !run->watch_reads)
        ending_name_absent(running->sandbox.policy, environ, result->exit_status, &result->summary);
    for (size_t i = 0; i < running->observers_started; i++) {
        const struct observer *observer = &run->observers[i];
        if (observer->on_end)
            observer->on_end(observer->owner, result->exit_status, &result->summary);
    }
    stage_close(running->staging.stage, &result->summary);
    own_home_finish(running->sandbox.policy, &result->summary);
}

void run_command(const struct run *run, struct run_result *result)
{
    *result = (struct run_result){.exit_status = EXIT_BAWN};
    struct error *err = &result->failure;
    struct running running = {.run = run,
                              .sandbox = {.loop = &running.loop,
                                          .policy = run->policy,
                                          .on_event = take_event,
                                          .on_question = take_question,
                                          .on_request = take_request,
                                          .owner = &running}};
    struct job_setting setting;
    if (job_control_open(&running.job_control, &running.loop, &setting, err) < 0)
        return;
    bool started = plan(&running, err) == 0 && start(&running, &setting, err) == 0;
    bool ended = started && wait_for_end(&running);
    job_control_close(&running.job_control);
    sandbox_stop(&running.sandbox, ended);
    withholding_finish(&running.withholding);
    if (started)
        conclude(&running, result);
    report(&running, ended, result);
    report_free(running.report);
    plan_free(&running.plan);
    buf_free(&running.limits_hit);
    loop_free(&running.loop);
}

int run_conclude(struct run_result *result)
{
    if (result->failure.text[0] != '\0')
        say_failure(&result->failure);
    job_control_say(buf_text(&result->summary), result->exit_status);
    buf_free(&result->summary);
    if (result->interrupted)
        job_control_pass_interrupt();
    return result->exit_status;
}
