/* What can be settled only when every rule is known. */
#include "host/settings/loader.h"
#include "host/settings/masks.h"
#include "lib/base/mem.h"
#include "lib/net/ssh_host.h"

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

static int check_open_walls(const struct loader *loader, struct error *err)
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

int policy_finish(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    if (root_rules_rewrite(policy, err) < 0 || allow_ssh_hosts(policy, err) < 0)
        return -1;
    masks_settle(loader);
    if (masks_check(loader, err) < 0)
        return -1;
    drop_lifted_limits(policy);
    idle_rules_explain(policy);
    return check_open_walls(loader, err);
}
