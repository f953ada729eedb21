#include "cli/launch.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/user.h"
#include "judge/judge.h"
#include "judge/weaker.h"
#include "live/channel.h"
#include "live/learn.h"
#include "live/live.h"
#include "policy/units.h"
#include "run/join.h"
#include "sandbox/forget.h"
#include "sandbox/front.h"
#include "settings/agent.h"
#include "settings/own_home.h"

#include <limits.h>

static void warn(const struct policy *policy)
{
    for_each_string (warning, &policy->warnings)
        cli_warn(*warning);
    if (policy_lists(policy, KEY_ALLOW_WEAKER, "guard") && !policy_is_on(policy, KEY_QUIET))
        cli_warn(weaker_limits());
    if (policy_is_on(policy, KEY_ASK) && !live_asks(policy))
        cli_warn("nothing is asked, because network.strictAllowlist is on");
}

static int conclude(struct run_result *result)
{
    if (result->failure.text[0] != '\0')
        (void)cli_fail(&result->failure);
    front_say(buf_text(&result->summary), result->exit_status);
    buf_free(&result->summary);
    if (result->interrupted)
        front_pass_interrupt();
    return result->exit_status;
}

int cli_control_fd(const char *text, int *fd, struct error *err)
{
    uint64_t number = 0;
    if (!parse_uint(text, INT_MAX, &number) || number <= STDERR_FILENO)
        return fail(err, "--control-fd takes the number of a descriptor, 3 or more, not '%s'",
                    text);
    *fd = (int)number;
    return channel_check(*fd, err);
}

static void run_observed(const struct options *options, struct run run, struct policy *policy,
                         const struct launch_extras *extras, struct run_result *result)
{
    struct learn *learn = extras->learn ? learn_new(extras->learn, policy, &result->failure) : NULL;
    if (extras->learn && !learn)
        return;
    struct live *live = live_new(&(struct live_setup){
        &options->request, run.argv, extras->control_fd, extras->ask_timeout_ms, cli_warn});
    autofree struct observer *observers = xcalloc(run.observer_count + 2, sizeof *observers);
    for (size_t i = 0; i < run.observer_count; i++)
        observers[i] = run.observers[i];
    if (learn)
        observers[run.observer_count++] = learn_observer(learn);
    /* Last, so that the file of --learn is there when a controller hears of the end. */
    observers[run.observer_count++] = live_observer(live);
    run.observers = observers;
    run.watch_reads |= learn != NULL;
    run.policy = policy;
    run_command(&run, result);
    live_free(live);
    learn_free(learn);
}

static int check_learning(const struct policy *policy, const struct launch_extras *extras,
                          struct error *err)
{
    if (!extras->learn || !policy_lists(policy, KEY_ALLOW_WEAKER, "guard"))
        return 0;
    error_set(err, 0, "--learn needs the guard, which sees what is refused");
    return fail_with_fix(err, "leave out --allow-weaker guard");
}

int cli_launch_with(const struct options *options, struct run run,
                    const struct launch_extras *extras)
{
    autopolicy struct policy policy = {0};
    struct limits *limits = NULL;
    struct run_result result = {.exit_status = EXIT_BAWN};
    if (settings_load(&options->request, &policy, &result.failure) == 0 &&
        cli_prepare_boundary(&options->request, &policy, &run.boundary, &limits, &result.failure) ==
            0 &&
        check_learning(&policy, extras, &result.failure) == 0) {
        if (extras->amend)
            extras->amend(&policy, extras->context);
        settings_prepare_run(&policy);
        char *hint = options->request.base == BASE_BAWN ? agent_hint(&policy, run.argv[0]) : NULL;
        if (hint)
            strv_add_owned(&policy.warnings, hint);
        int prepared = own_home_prepare(&policy, run.argv[0], &result.failure);
        judge_protect_unseen_links(&policy);
        warn(&policy);
        autostrv struct strv command = {0};
        agent_command(&policy, run.argv, &command);
        run.argv = command.items;
        run.limits = limits;
        forget_stack();
        if (prepared == 0)
            run_observed(options, run, &policy, extras, &result);
        agents_finish(&policy, &result.summary);
    }
    limits_free(limits);
    if (extras->failure_status && result.exit_status == EXIT_BAWN && result.failure.text[0] != '\0')
        result.exit_status = extras->failure_status;
    return conclude(&result);
}

static uint64_t digest_request(const struct settings_request *request)
{
    uint64_t digest = text_digest(0, request->workspace ? request->workspace : "");
    const struct strv *lists[] = {&request->files, &request->tools, &request->profiles};
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        for_each_string (item, lists[i])
            digest = text_digest(digest + i, *item);
    }
    for (size_t i = 0; i < request->flag_count; i++)
        digest = text_digest(digest + request->flags[i].key, request->flags[i].value);
    return digest;
}

static int keep(const void *options, struct run run)
{
    return cli_launch_with(options, run, &(struct launch_extras){0});
}

int cli_launch_named(const struct options *options, const char *name, uint64_t idle_ms,
                     char *const *argv)
{
    const struct settings_request *request = &options->request;
    uint64_t digest = settings_request_is_plain(request) ? 0 : digest_request(request);
    struct join join = {name, argv, idle_ms, digest, keep, options};
    struct run_result result = {.exit_status = EXIT_BAWN};
    if (settings_check_managed(&result.failure) == 0)
        join_command(&join, &result);
    return conclude(&result);
}

int cli_parse_idle(const char *text, uint64_t *idle_ms, struct error *err)
{
    *idle_ms = 0;
    return streq(text, "0") ? 0 : parse_duration(text, idle_ms, err);
}

const char *cli_shell(void)
{
    return access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
}
