/* The command's environment. A deny rule's detail may hold "unless", a list of patterns that it
 * spares; "ignoreCase"; and "byValue", which limits it to what lib/policy/secret_value.h finds. */
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"
#include "lib/policy/secret_value.h"
#include "lib/policy/verdict.h"

bool rule_removes(const struct rule *rule, const char *name, const char *value)
{
    bool ignore_case = rule->glob || json_is_true(json_object_get(rule->detail, "ignoreCase"));
    if (!glob_match_name(rule->text, name, ignore_case))
        return false;
    for_each_json (spared, json_object_get(rule->detail, "unless")) {
        const char *pattern = json_string_value(spared);
        if (pattern && glob_match_name(pattern, name, true))
            return false;
    }
    return !json_object_get(rule->detail, "byValue") ||
           is_secret_value(VALUE_OF_VARIABLE, name, value);
}

/* A higher layer wins. In one, a name beats a pattern, a pattern a bare star, a deny a pass. */
static unsigned rank(const struct rule *rule)
{
    unsigned narrowness = !rule->glob ? 2 : !streq(rule->text, "*");
    return (unsigned)rule->origin.layer * 3 + narrowness;
}

static const struct rule *best_pass(const struct policy *policy, const char *name)
{
    const struct rule *best = NULL;
    for_each_rule (rule, policy, KEY_PASS_ENV) {
        if (glob_match_name(rule->text, name, false) && (!best || rank(rule) > rank(best)))
            best = rule;
    }
    return best;
}

static const struct rule *find_mask(const struct policy *policy, const char *name)
{
    for_each_rule (rule, policy, KEY_SECRET_ENV) {
        if (streq(rule->text, name))
            return rule;
    }
    return NULL;
}

struct verdict verdict_env(const struct policy *policy, const char *name, const char *value)
{
    const struct rule *mask = find_mask(policy, name);
    return mask ? verdict_deny(mask, "variable is masked", KEY_NONE)
                : verdict_env_unmasked(policy, name, value);
}

struct verdict verdict_env_unmasked(const struct policy *policy, const char *name,
                                    const char *value)
{
    const struct rule *deny = NULL;
    for_each_rule (rule, policy, KEY_DENY_ENV) {
        if ((!deny || rank(rule) > rank(deny)) && rule_removes(rule, name, value))
            deny = rule;
    }
    if (!deny)
        return verdict_allow(NULL, "no rule removes the variable");
    const struct rule *pass = best_pass(policy, name);
    if (pass && rank(pass) > rank(deny))
        return verdict_allow(pass, "variable is passed");
    return verdict_deny(deny, "variable is removed",
                        deny->origin.layer == LAYER_MANAGED ? KEY_NONE : KEY_PASS_ENV);
}

/* An assignment yields to a mask, to a managed deny, and to a higher rule with its very name. */
static bool assignment_holds(const struct policy *policy, const struct rule *set, const char *name)
{
    for_each_rule (deny, policy, KEY_DENY_ENV) {
        if (deny->origin.layer > set->origin.layer &&
            (!deny->glob || (deny->origin.layer == LAYER_MANAGED && set->origin.layer)) &&
            rule_removes(deny, name, strchr(set->text, '=') + 1))
            return false;
    }
    const struct rule *pass = best_pass(policy, name);
    return !find_mask(policy, name) &&
           !(pass && !pass->glob && pass->origin.layer > set->origin.layer);
}

static void assign(struct strv *out, const char *entry)
{
    size_t len = strcspn(entry, "=") + 1;
    for (size_t i = out->count; i-- > 0;) {
        if (strncmp(out->items[i], entry, len) == 0)
            strv_remove(out, i);
    }
    strv_add(out, entry);
}

void policy_environment(const struct policy *policy, char *const *inherited, struct strv *out)
{
    for (; inherited && *inherited; inherited++) {
        const char *equals = strchr(*inherited, '=');
        if (!equals)
            continue;
        autofree char *name = xstrndup(*inherited, (size_t)(equals - *inherited));
        if (verdict_env(policy, name, equals + 1).outcome == OUTCOME_ALLOW)
            strv_add(out, *inherited);
    }
    for_each_rule (set, policy, KEY_SET_ENV) {
        autofree char *name = xstrndup(set->text, strcspn(set->text, "="));
        if (assignment_holds(policy, set, name))
            assign(out, set->text);
    }
}
