#include "host/run/load.h"

#include "host/home/own_home.h"
#include "host/limits/user.h"
#include "host/live/live.h"
#include "host/report/say.h"
#include "host/settings/agent.h"
#include "host/settings/srt_defaults.h"
#include "lib/checks/checker.h"

int load_as_user(const struct settings_request *request, struct policy *policy, struct error *err)
{
    int switched = user_switch(policy, err);
    if (switched <= 0)
        return switched;
    autopolicy struct policy before = *policy;
    *policy = (struct policy){0};
    if (settings_load(request, policy, err) < 0)
        return -1;
    return user_check_policy(&before, policy, err);
}

int load_boundary(const struct settings_request *request, struct policy *policy,
                  const struct boundary **boundary, struct limits **limits, struct error *err)
{
    const struct boundary *first = *boundary = boundary_choose(policy, err);
    if (!first || (!first->sets_limits && limits_create(policy, limits, err) < 0))
        return -1;
    /* The other user's policy may have another boundary, and other rules for it to refuse. */
    if (policy_get(policy, KEY_USER) &&
        (load_as_user(request, policy, err) < 0 || !(*boundary = boundary_choose(policy, err))))
        return -1;
    boundary_record(*boundary, policy);
    return first->sets_limits && !(*boundary)->sets_limits ? limits_create(policy, limits, err) : 0;
}

static void warn(const struct policy *policy)
{
    for_each_string (warning, &policy->warnings)
        say_notice(*warning);
    if (!policy_is_guarded(policy) && !policy_is_on(policy, KEY_QUIET))
        say_notice(
            "without the guard, only the protected and denied paths that exist at the start are "
            "held: missing ones can be created, nested and new repositories can be given hooks, "
            "git config cannot be changed, and refused writes are not reported");
    if (policy_is_on(policy, KEY_ASK) && !live_asks(policy))
        say_notice("nothing is asked, because network.strictAllowlist is on");
}

int load_for_run(const struct run_request *request, struct policy *policy,
                 const struct boundary **boundary, struct limits **limits, struct error *err)
{
    const struct settings_request *settings = request->settings;
    const char *program = request->argv[0];
    if (settings_load(settings, policy, err) < 0 ||
        load_boundary(settings, policy, boundary, limits, err) < 0)
        return -1;
    if (request->learn && !policy_is_guarded(policy)) {
        error_set(err, 0, "--learn needs the guard, which sees what is refused");
        return fail_with_fix(err, "leave out --allow-weaker guard");
    }
    if (settings->base == BASE_SRT)
        srt_defaults_add(policy, settings->files.count > 0 ? settings->files.items[0] : NULL);
    policy->run = run_id_new();
    settings_prepare_run(policy);
    char *hint = settings->base == BASE_BAWN ? agent_hint(policy, program) : NULL;
    if (hint)
        strv_add_owned(&policy->warnings, hint);
    int prepared = own_home_prepare(policy, program, err);
    checker_protect_unseen_links(policy);
    warn(policy);
    return prepared;
}
