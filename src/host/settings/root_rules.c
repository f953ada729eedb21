/* Read rules that start at the root, which cannot be enforced as they are written. */
#include "host/settings/loader.h"
#include "lib/base/directory.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

#include <fcntl.h>

static bool starts_at_root(struct policy *policy, const struct rule *rule, const void *with)
{
    (void)policy;
    (void)with;
    return rule->glob && glob_tail(rule->real) == rule->real;
}

static void add_root(struct strv *roots, const char *root)
{
    if (streq(root, "/"))
        return;
    for (size_t i = roots->count; i-- > 0;) {
        if (path_within(root, roots->items[i]))
            return;
        if (path_within(roots->items[i], root))
            strv_remove(roots, i);
    }
    strv_add(roots, root);
}

static void list_roots(const struct policy *policy, struct strv *roots)
{
    add_root(roots, policy->home);
    if (policy->workspace)
        add_root(roots, policy->workspace);
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        autofree char *base = rule_base(grant);
        add_root(roots, base);
    }
}

/* A read glob from the root would walk the whole disk, and *.pem would hide the CA store. */
static void confine_root_globs(struct policy *policy, enum key key)
{
    autostrv struct strv roots = {0};
    for (size_t i = 0; i < policy->lists[key].count; i++) {
        const struct rule wide = policy->lists[key].rules[i];
        if (!starts_at_root(policy, &wide, NULL))
            continue;
        if (roots.count == 0)
            list_roots(policy, &roots);
        autofree char *shown = rule_describe(&wide);
        add_note(&policy->notes, "%s: matched under home and the grants, not system directories",
                 shown);
        autostrv struct strv patterns = {0};
        for_each_string (root, &roots)
            glob_restrict(wide.real, *root, &patterns);
        for_each_string (pattern, &patterns) {
            struct rule rule = {key, wide.origin, .glob = glob_has_wildcard(*pattern)};
            rule.text = rule.glob ? xstrdup(*pattern) : glob_base(*pattern);
            rule.real = xstrdup(rule.text);
            rule.detail = json_incref(wide.detail);
            policy_add(policy, &rule);
        }
    }
    policy_remove_if(policy, key, starts_at_root, NULL);
}

static bool is_root(struct policy *policy, const struct rule *rule, const void *with)
{
    (void)policy;
    (void)with;
    return streq(rule->real, "/");
}

/* The root itself cannot be hidden, so its deny becomes one for each thing in it. Links lead to
 * those, and the sandbox has its own /dev, /proc and /tmp. */
static int spread_root_deny(struct policy *policy, struct error *err)
{
    struct origin origin = {0};
    for_each_rule (deny, policy, KEY_DENY_READ) {
        if (is_root(policy, deny, NULL))
            origin = deny->origin;
    }
    if (!origin.key)
        return 0;
    autostrv struct strv names = {0};
    if (list_names(AT_FDCWD, "/", &names) < 0)
        return fail_errno(err, "cannot list /, which %s hides", origin.key);
    policy_remove_if(policy, KEY_DENY_READ, is_root, NULL);
    for_each_string (name, &names) {
        autofree char *path = path_join("/", *name);
        autofree char *real = real_path(path);
        if (!streq(real, path) || streq_any(path, "/dev", "/proc", "/tmp"))
            continue;
        struct rule rule = {KEY_DENY_READ, origin, steal(path), steal(real),
                            .detail = json_pack("{sb}", "wholeDisk", true)};
        policy_add(policy, &rule);
    }
    return 0;
}

int root_rules_rewrite(struct policy *policy, struct error *err)
{
    confine_root_globs(policy, KEY_DENY_READ);
    confine_root_globs(policy, KEY_ALLOW_READ);
    return spread_root_deny(policy, err);
}
