#include "host/run/environment.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/job.h"

bool has_native_guard(const struct policy *policy)
{
    return (policy_runs_on(policy, "native") || policy_runs_on(policy, "landlock")) &&
           policy_is_guarded(policy);
}

/* After the user's own libraries, which may wrap the same functions. See inside/preload/retry.c. */
static void add_retry_library(const struct policy *policy, struct strv *environment)
{
    static const char variable[] = "LD_PRELOAD=";
    bool unmounted = policy_runs_on(policy, "landlock");
    autofree char *library = self_path(unmounted ? "libexec/bawn/view-ahead-of-libasan.so"
                                                 : "libexec/bawn/retry-ahead-of-libasan.so");
    if ((policy->as_srt && !unmounted) || !has_native_guard(policy) || strpbrk(library, ": ") ||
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
