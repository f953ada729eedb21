#include "host/run/environment.h"

#include "host/run/git_credentials.h"
#include "host/settings/dirs.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/job.h"
#include "lib/protocol/service.h"

bool has_native_guard(const struct policy *policy)
{
    return (policy_runs_on(policy, "native") || policy_runs_on(policy, "landlock")) &&
           policy_is_guarded(policy);
}

/* After the user's own libraries, which may wrap the same functions. See inside/preload/retry.c. */
static void add_retry_library(const struct policy *policy, struct strv *environment)
{
    bool unmounted = policy_runs_on(policy, "landlock");
    autofree char *library = self_path(unmounted ? "libexec/bawn/view-ahead-of-libasan.so"
                                                 : "libexec/bawn/retry-ahead-of-libasan.so");
    if ((policy->as_srt && !unmounted) || !has_native_guard(policy) || strpbrk(library, ": ") ||
        verdict_seen(policy, library).outcome != OUTCOME_ALLOW ||
        layout_find(&policy->layout, library)->kind != AREA_HOST ||
        (!policy->layout.store && path_within(library, "/tmp")))
        return;
    const char *others = environment_value(environment, "LD_PRELOAD");
    autofree char *change =
        xasprintf("LD_PRELOAD=%s%s%s", others ? others : "", others && *others ? ":" : "", library);
    environment_change(environment, change);
}

static void put_first_on_path(const char *directory, struct strv *environment)
{
    const char *others = environment_value(environment, "PATH");
    autofree char *change = others && *others ? xasprintf("PATH=%s:%s", directory, others) : NULL;
    if (change)
        environment_change(environment, change);
}

/* The programs that ask the launcher for what only it can do. */
static void add_inside_programs(const struct policy *policy, struct strv *environment)
{
    autofree char *directory = self_path(INSIDE_DIRECTORY);
    if (!(has_native_guard(policy) || policy_runs_on(policy, "container")) ||
        policy_get(policy, KEY_IMAGE) || strpbrk(directory, ": ") ||
        verdict_seen(policy, directory).outcome != OUTCOME_ALLOW)
        return;
    autofree char *browser = xasprintf("BROWSER=%s/xdg-open", directory);
    environment_change(environment, browser);
    put_first_on_path(directory, environment);
    autofree char *keys = directory_from("GNUPGHOME", ".gnupg");
    autofree char *gpg = self_path(INSIDE_GPG_DIRECTORY);
    if (access(keys, F_OK) == 0)
        put_first_on_path(gpg, environment);
}

void run_environment(const struct policy *policy, char *const *inherited, struct strv *environment)
{
    policy_environment(policy, inherited, environment);
    add_retry_library(policy, environment);
    if (!policy->as_srt) {
        add_inside_programs(policy, environment);
        git_credentials_add(policy, environment);
    }
    /* With neither flag it signs nothing, and its refusal names the one that is missing. */
    const char *agent = getenv("SSH_AUTH_SOCK");
    if (policy_filters_ssh_agent(policy) || (agent && !policy->as_srt && has_native_guard(policy) &&
                                             !environment_value(environment, "SSH_AUTH_SOCK")))
        environment_change(environment, "SSH_AUTH_SOCK=" SSH_AGENT_PATH);
    environment_change(environment, "BAWN_SANDBOX=1");
}
