#include "cli/launch.h"

#include "base/mem.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/user.h"
#include "judge/weaker.h"
#include "run/join.h"
#include "sandbox/front.h"

static void warn(const struct policy *policy)
{
    for_each_string (warning, &policy->warnings)
        cli_warn(*warning);
    if (policy_lists(policy, KEY_ALLOW_WEAKER, "guard") && !policy_is_on(policy, KEY_QUIET))
        cli_warn(weaker_limits());
}

static int conclude(struct run_result *result)
{
    if (result->failure.text[0] != '\0')
        (void)cli_fail(&result->failure);
    (void)fputs(buf_text(&result->summary), stderr);
    buf_free(&result->summary);
    if (result->interrupted)
        front_pass_interrupt();
    return result->exit_status;
}

int cli_launch(const struct options *options, struct run run)
{
    autopolicy struct policy policy = {0};
    struct limits *limits = NULL;
    struct run_result result = {.exit_status = EXIT_BAWN};
    if (settings_load(&options->request, &policy, &result.failure) == 0 &&
        limits_create(&policy, &limits, &result.failure) == 0 &&
        cli_become_user(&options->request, &policy, &result.failure) == 0) {
        settings_prepare_run(&policy);
        warn(&policy);
        run.policy = &policy;
        run.limits = limits;
        run_command(&run, &result);
    }
    limits_free(limits);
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
    return cli_launch(options, run);
}

int cli_launch_named(const struct options *options, const char *name, uint64_t idle_ms,
                     char *const *argv)
{
    const struct settings_request *request = &options->request;
    bool bare = !request->workspace && request->flag_count == 0 &&
                request->files.count + request->tools.count + request->profiles.count == 0;
    struct join join = {name, argv, idle_ms, bare ? 0 : digest_request(request), keep, options};
    struct run_result result;
    join_command(&join, &result);
    return conclude(&result);
}
