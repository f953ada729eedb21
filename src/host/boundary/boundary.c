#include "host/boundary/boundary.h"

#include "host/boundary/allowed_namespaces.h"
#include "host/boundary/container.h"
#include "host/boundary/gvisor.h"
#include "host/boundary/vm.h"
#include "host/sandbox/guard_start.h"
#include "host/vm/machine.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"

static const struct boundary boundaries[] = {
    {"landlock", landlock_start, landlock_check, .bit = BOUNDARY_LANDLOCK},
    {"native", native_start, .bit = BOUNDARY_NATIVE},
    {"container", container_start, container_check, BOUNDARY_CONTAINER, .fixed_mounts = true,
     .sets_limits = true},
    {"gvisor", gvisor_start, gvisor_check, BOUNDARY_GVISOR, .staged = true},
    {"vm", vm_start, machine_check, BOUNDARY_VM, .staged = true, .sets_limits = true},
};

const struct boundary *boundary_at(size_t index)
{
    return index < ARRAY_LEN(boundaries) ? &boundaries[index] : NULL;
}

int boundary_available(const struct boundary *boundary, const struct policy *policy,
                       struct error *err)
{
    return boundary->check ? boundary->check(policy, err) : 0;
}

/* An abstract socket is relayed by the gateway, and the other losses are the policy's own. */
static bool takes_effect(const struct policy *policy, const struct rule *rule)
{
    if (rule->key == KEY_ALLOW_SOCKET)
        return rule->text[0] != '@';
    if (rule->key == KEY_ALLOW_WEAKER)
        return streq(rule->text, "guard");
    return key_type(rule->key) != TYPE_BOOL || policy_is_on(policy, rule->key);
}

static int check_rules(const struct boundary *boundary, const struct policy *policy,
                       struct error *err)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, policy, key) {
            if (key_is_held_by(key, boundary->bit) || !takes_effect(policy, rule))
                continue;
            autofree char *named = rule_describe(rule);
            error_set(err, 0, "the %s boundary cannot hold %s", boundary->name, named);
            return fail_with_fix(err, "remove that setting, or choose another --boundary");
        }
    }
    return 0;
}

static const struct boundary *named(const char *name)
{
    for_each_in (boundary, boundaries) {
        if (streq(name, boundary->name))
            return boundary;
    }
    return NULL;
}

/* Where the rules need more than this machine allows, the fix is the one that brings namespaces. */
static const struct boundary *strongest_at_hand(const struct policy *policy, struct error *err)
{
    struct error why;
    enum allowed_namespaces allowed = allowed_namespaces(&why);
    /* Only the guard keeps a command from the processes that it can see. */
    if (allowed == NAMESPACES_ALL || (allowed == NAMESPACES_BUT_PIDS && policy_is_guarded(policy)))
        return check_rules(named("native"), policy, err) < 0 ? NULL : named("native");
    const struct boundary *landlock = named("landlock");
    if (boundary_available(landlock, policy, err) < 0) {
        struct error lack = *err;
        *err = why;
        if (!getenv("BAWN_SANDBOX"))
            error_set(err, 0, "%s, and %s", why.text, lack.text);
        error_set_fix(err, "%s", why.fix);
        return NULL;
    }
    if (check_rules(landlock, policy, err) == 0)
        return landlock;
    error_prefix(err, "this machine allows no namespaces");
    error_set_fix(err, "remove that setting, or allow them: %s", why.fix);
    return NULL;
}

const struct boundary *boundary_choose(const struct policy *policy, struct error *err)
{
    const struct rule *asked = policy_get(policy, KEY_BOUNDARY);
    if (!asked)
        return strongest_at_hand(policy, err);
    const struct boundary *boundary = named(asked->text);
    if (boundary)
        return check_rules(boundary, policy, err) < 0 ? NULL : boundary;
    error_set(err, 0, "this build has no boundary called %s", asked->text);
    error_set_fix(err, "use --boundary native");
    return NULL;
}

void boundary_record(const struct boundary *boundary, struct policy *policy)
{
    struct rule rule = {KEY_BOUNDARY,
                        {LAYER_DEFAULT, NULL, "the strongest that this machine allows"},
                        .text = xstrdup(boundary->name)};
    if (!policy_get(policy, KEY_BOUNDARY))
        policy_add(policy, &rule);
    rule_free(&rule);
}
