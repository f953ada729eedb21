#include "boundary/boundary.h"

#include "base/mem.h"
#include "base/text.h"
#include "boundary/container.h"
#include "boundary/gvisor.h"
#include "boundary/vm.h"
#include "sandbox/native.h"
#include "vm/machine.h"

static const enum key native_refuses[] = {KEY_IMAGE, KEY_KERNEL, KEY_NONE};
static const enum key container_refuses[] = {KEY_KERNEL, KEY_NESTED_USERNS, KEY_ALLOW_WEAKER,
                                             KEY_NONE};
/* gVisor's threads count against a cgroup's pids, and it dies when they run out. */
static const enum key gvisor_refuses[] = {
    KEY_KERNEL,       KEY_NESTED_USERNS, KEY_ALLOW_WEAKER,      KEY_PIDS,
    KEY_ALLOW_DEVICE, KEY_ALLOW_SOCKET,  KEY_ALLOW_ALL_SOCKETS, KEY_NONE};
static const enum key vm_refuses[] = {KEY_IMAGE,        KEY_ALLOW_SOCKET,  KEY_ALLOW_ALL_SOCKETS,
                                      KEY_ALLOW_DEVICE, KEY_NESTED_USERNS, KEY_ALLOW_WEAKER,
                                      KEY_NONE};

static const struct boundary boundaries[] = {
    {.name = "native", .start = native_start, .refused = native_refuses},
    {.name = "container",
     .start = container_start,
     .check = container_check,
     .refused = container_refuses,
     .fixed_mounts = true,
     .sets_limits = true},
    {.name = "gvisor",
     .start = gvisor_start,
     .check = gvisor_check,
     .refused = gvisor_refuses,
     .staged = true},
    {.name = "vm",
     .start = vm_start,
     .check = machine_check,
     .refused = vm_refuses,
     .staged = true,
     .sets_limits = true},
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
    for (const enum key *key = boundary->refused; key && *key != KEY_NONE; key++) {
        for_each_rule (rule, policy, *key) {
            if (!takes_effect(policy, rule))
                continue;
            autofree char *named = rule_describe(rule);
            error_set(err, 0, "the %s boundary cannot hold %s", boundary->name, named);
            return fail_with_fix(err, "remove that setting, or choose another --boundary");
        }
    }
    return 0;
}

const struct boundary *boundary_choose(const struct policy *policy, struct error *err)
{
    const struct rule *asked = policy_get(policy, KEY_BOUNDARY);
    for (size_t i = 0; i < ARRAY_LEN(boundaries); i++) {
        if (!asked || streq(asked->text, boundaries[i].name))
            return check_rules(&boundaries[i], policy, err) < 0 ? NULL : &boundaries[i];
    }
    error_set(err, 0, "this build has no boundary called %s", asked->text);
    error_set_fix(err, "use --boundary native");
    return NULL;
}
