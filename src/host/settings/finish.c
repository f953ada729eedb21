/* What can be settled only when every rule is known. */
#include "host/settings/loader.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/net/ssh_host.h"
#include "lib/policy/verdict.h"

enum {
    MOST_EXPLAINED = 64,
};

static int need_consent(const struct policy *policy, const struct rule *rule, const char *asks_for,
                        const char *loss, struct error *err)
{
    if (policy_lists(policy, KEY_ALLOW_WEAKER, loss))
        return 0;
    const struct origin *origin = &rule->origin;
    error_set(err, 0, "%s%s%s asks for %s", origin->key, origin->file ? " in " : "",
              origin->file ? origin->file : "", asks_for);
    if (policy_is_on(policy, KEY_LOCK_WEAKER))
        return fail_with_fix(err, "remove it: the managed settings do not allow that");
    return fail_with_fix(err, "list what is needed instead, or accept that with --allow-weaker %s",
                         loss);
}

static int check_consents(const struct loader *loader, struct error *err)
{
    const struct policy *policy = loader->policy;
    /* sandbox-runtime's own switch for the filesystem needs no second consent there. */
    bool asks = loader->request->base == BASE_BAWN || policy_is_on(policy, KEY_LOCK_WEAKER);
    for_each_rule (rule, policy, KEY_ALLOW_WRITE) {
        if (asks && json_object_get(rule->detail, "fullAccess") &&
            need_consent(policy, rule, "full access: every file of yours is writable", "filesystem",
                         err) < 0)
            return -1;
    }
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        if (rule->host->kind == PATTERN_ANY &&
            need_consent(policy, rule, "open network: whatever is readable can be sent to any host",
                         "network", err) < 0)
            return -1;
    }
    return 0;
}

static void drop_lifted_limits(struct policy *policy)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        const struct rule *rule = key_is_limit(key) ? policy_get(policy, key) : NULL;
        bool lifted = rule && rule->number == NO_LIMIT;
        while (lifted && policy->lists[key].count > 0)
            policy_remove(policy, key, 0);
    }
}

static int allow_ssh_hosts(struct policy *policy, struct error *err)
{
    for_each_rule (named, policy, KEY_SSH) {
        if (ssh_host_allow(policy, named, err) < 0)
            return -1;
    }
    if (policy_is_guarded(policy) || !policy_filters_ssh_agent(policy))
        return 0;
    error_set(err, 0, "--ssh and --sign-commits need the guard");
    return fail_with_fix(err, "leave out --allow-weaker guard");
}

/* Says why a rule does less than it seems to. */
static void explain_idle_reads(struct policy *policy)
{
    struct verdict verdict = verdict_read(policy, policy->start);
    if (!verdict_allows(&verdict)) {
        autofree char *by = rule_describe(verdict.rule);
        add_note(&policy->notes, "the current directory is hidden by %s", by);
    }
    size_t explained = 0;
    for_each_rule (allow, policy, KEY_ALLOW_READ) {
        if (allow->origin.layer == LAYER_DEFAULT || allow->glob || ++explained > MOST_EXPLAINED)
            continue;
        verdict = verdict_read(policy, allow->real);
        if (verdict_allows(&verdict))
            continue;
        autofree char *shown = rule_describe(allow);
        autofree char *by = rule_describe(verdict.rule);
        add_note(allow->origin.layer == LAYER_FLAG ? &policy->warnings : &policy->notes,
                 "%s cannot reopen %s", shown, by);
    }
}

/* Only what exists in the host's /tmp can be mounted into the private one. */
static bool lands_in_private(const struct policy *policy, const struct rule *grant)
{
    static const char *const directories[] = {"/tmp", "/dev/shm"};
    for_each_in (directory, directories) {
        if (!path_within(grant->real, *directory) ||
            policy_lists(policy, KEY_ALLOW_WRITE, *directory))
            continue;
        autofree char *base = rule_base(grant);
        const char *below = path_below(base, *directory);
        if (!below || !*below)
            return grant->glob;
        autofree char *top = xstrndup(base, (size_t)(strchrnul(below, '/') - base));
        return access(top, F_OK) < 0;
    }
    return false;
}

/* Shared settings list paths that few machines have, so only a flag earns a warning. */
static void explain_idle_grants(struct policy *policy)
{
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        if (grant->origin.layer == LAYER_DEFAULT || (!grant->glob && !grant->absent))
            continue;
        const char *why = NULL;
        if (lands_in_private(policy, grant))
            why = "what is written there is private to the run and lost at its end";
        else if (!policy_is_guarded(policy))
            why = "without the guard it grants nothing";
        autofree char *shown = why ? rule_describe(grant) : NULL;
        if (why)
            add_note(grant->origin.layer == LAYER_FLAG ? &policy->warnings : &policy->notes,
                     "%s: %s; name a file or directory that exists", shown, why);
    }
}

int policy_finish(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    if (root_rules_rewrite(policy, err) < 0 || allow_ssh_hosts(policy, err) < 0 ||
        masks_settle(loader, err) < 0)
        return -1;
    drop_lifted_limits(policy);
    explain_idle_reads(policy);
    explain_idle_grants(policy);
    return check_consents(loader, err);
}
