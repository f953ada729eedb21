/* Says why a rule does less than it seems to. */
#include "host/settings/loader.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/verdict.h"

#include <string.h>

static void explain_idle_reads(struct policy *policy)
{
    struct verdict verdict = verdict_read(policy, policy->start);
    if (!verdict_allows(&verdict)) {
        autofree char *by = rule_describe(verdict.rule);
        add_note(&policy->notes, "the current directory is hidden by %s", by);
    }
    enum {
        MOST_EXPLAINED = 64
    };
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
    for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
        if (!path_within(grant->real, directories[i]) ||
            policy_lists(policy, KEY_ALLOW_WRITE, directories[i]))
            continue;
        autofree char *base = rule_base(grant);
        const char *below = path_below(base, directories[i]);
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
    bool mounts_only = policy_lists(policy, KEY_ALLOW_WEAKER, "guard");
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        if (grant->origin.layer == LAYER_DEFAULT || (!grant->glob && !grant->absent))
            continue;
        const char *why = NULL;
        if (lands_in_private(policy, grant))
            why = "what is written there is private to the run and lost at its end";
        else if (mounts_only)
            why = "without the guard it grants nothing";
        autofree char *shown = why ? rule_describe(grant) : NULL;
        if (why)
            add_note(grant->origin.layer == LAYER_FLAG ? &policy->warnings : &policy->notes,
                     "%s: %s; name a file or directory that exists", shown, why);
    }
}

void idle_rules_explain(struct policy *policy)
{
    explain_idle_reads(policy);
    explain_idle_grants(policy);
}
