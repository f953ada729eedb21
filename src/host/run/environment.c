#include "host/run/environment.h"

#include "host/settings/dirs.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/self.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"
#include "lib/protocol/job.h"
#include "lib/protocol/service.h"

#include <ctype.h>

bool has_native_guard(const struct policy *policy)
{
    return (policy_runs_on(policy, "native") || policy_runs_on(policy, "landlock")) &&
           policy_is_guarded(policy);
}

static PRINTF_LIKE(2, 3) void set_variable(struct strv *environment, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    autofree char *change = xvasprintf(format, args);
    va_end(args);
    environment_change(environment, change);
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
    set_variable(environment, "LD_PRELOAD=%s%s%s", others ? others : "",
                 others && *others ? ":" : "", library);
}

static void put_first_on_path(const char *directory, struct strv *environment)
{
    const char *others = environment_value(environment, "PATH");
    if (others && *others)
        set_variable(environment, "PATH=%s:%s", directory, others);
}

/* The programs that ask the launcher for what only it can do. */
static void add_inside_programs(const struct policy *policy, struct strv *environment)
{
    autofree char *directory = self_path(INSIDE_DIRECTORY);
    if (!(has_native_guard(policy) || policy_runs_on(policy, "container")) ||
        policy_get(policy, KEY_IMAGE) || strpbrk(directory, ": ") ||
        verdict_seen(policy, directory).outcome != OUTCOME_ALLOW)
        return;
    set_variable(environment, "BROWSER=%s/xdg-open", directory);
    put_first_on_path(directory, environment);
    autofree char *keys = directory_from("GNUPGHOME", ".gnupg");
    autofree char *gpg = self_path(INSIDE_GPG_DIRECTORY);
    if (access(keys, F_OK) == 0)
        put_first_on_path(gpg, environment);
}

static void add_git_setting(struct strv *environment, const char *key, const char *value)
{
    uint64_t count = 0;
    const char *counted = environment_value(environment, "GIT_CONFIG_COUNT");
    if (counted && *counted && !parse_uint(counted, INT32_MAX, &count))
        return;
    set_variable(environment, "GIT_CONFIG_KEY_%ju=%s", (uintmax_t)count, key);
    set_variable(environment, "GIT_CONFIG_VALUE_%ju=%s", (uintmax_t)count, value);
    set_variable(environment, "GIT_CONFIG_COUNT=%ju", (uintmax_t)count + 1);
}

static bool is_shell_name(const char *name)
{
    while (isalnum((unsigned char)*name) || *name == '_')
        name++;
    return !*name;
}

/* Lets git sign in over HTTPS with the stand-ins of --secret.
 * The user's own helpers are dropped for these hosts: one would store a stand-in, which the next
 * run does not know. A user name in the URL or in git's settings is kept. */
static void add_git_credentials(const struct policy *policy, struct strv *environment)
{
    autostrv struct strv served = {0};
    for_each_rule (secret, policy, KEY_SECRET_ENV) {
        if (secret->origin.layer == LAYER_PROFILE || !is_shell_name(secret->text))
            continue;
        autofree char *helper =
            xasprintf("!f() { [ $1 = get ] && [ \"$%s\" ] || return 0; grep -q ^username= || "
                      "echo username=x-access-token; echo \"password=$%s\"; }; f",
                      secret->text, secret->text);
        for_each_json (host, json_object_get(secret->detail, "injectHosts")) {
            autofree char *key = xasprintf("credential.https://%s.helper", json_string_value(host));
            if (!strv_contains(&served, key))
                add_git_setting(environment, key, "");
            strv_add(&served, key);
            add_git_setting(environment, key, helper);
        }
    }
}

void run_environment(const struct policy *policy, char *const *inherited, struct strv *environment)
{
    policy_environment(policy, inherited, environment);
    add_retry_library(policy, environment);
    if (!policy->as_srt) {
        add_inside_programs(policy, environment);
        add_git_credentials(policy, environment);
    }
    /* With neither flag it signs nothing, and its refusal names the one that is missing. */
    const char *agent = getenv("SSH_AUTH_SOCK");
    if (policy_filters_ssh_agent(policy) || (agent && !policy->as_srt && has_native_guard(policy) &&
                                             !environment_value(environment, "SSH_AUTH_SOCK")))
        environment_change(environment, "SSH_AUTH_SOCK=" SSH_AGENT_PATH);
    environment_change(environment, "BAWN_SANDBOX=1");
}
