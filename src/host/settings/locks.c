/* Drops the rules that the managed settings lock out. */
#include "host/settings/loader.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/policy/keys.h"

#include <string.h>

struct locking {
    const char *by;
    /* For another tool's lock: its managed files. Profiles, which run that tool, are spared too. */
    const struct strv *spared;
};

static bool is_locked_out(struct policy *policy, const struct rule *rule, const void *with)
{
    const struct locking *locking = with;
    const struct origin *origin = &rule->origin;
    /* A lock spares the stricter value of a switch, which for inspection is "on". */
    if (origin->layer == LAYER_DEFAULT || origin->layer == LAYER_MANAGED ||
        (key_type(rule->key) == TYPE_BOOL && rule->number == (rule->key == KEY_INSPECT)) ||
        (locking->spared && origin->layer == LAYER_PROFILE) ||
        (locking->spared && origin->file && strv_contains(locking->spared, origin->file)))
        return false;
    autofree char *shown = rule_describe(rule);
    add_note(origin->layer == LAYER_FLAG ? &policy->warnings : &policy->notes,
             "%s is ignored because of %s", shown, locking->by);
    /* Dropping a mask must not uncover what it masked. */
    if (rule->key == KEY_SECRET_ENV || rule->key == KEY_SECRET_FILE) {
        bool is_file = rule->key == KEY_SECRET_FILE;
        struct rule deny = {.key = is_file ? KEY_DENY_READ : KEY_DENY_ENV,
                            .origin = *origin,
                            .text = xstrdup(rule->text),
                            .real = is_file ? real_path(rule->text) : NULL};
        policy_add(policy, &deny);
    }
    return true;
}

static void lock_enforce(struct policy *policy, enum key lock, const char *by,
                         const struct strv *spared)
{
    const struct locking locking = {by, spared};
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        if (lock_covers(lock, key))
            policy_remove_if(policy, key, is_locked_out, &locking);
    }
}

static int enforce_minimum_boundary(struct policy *policy, struct error *err)
{
    static const char names[] = BOUNDARY_NAMES;
    const struct rule *minimum = policy_get(policy, KEY_MINIMUM_BOUNDARY);
    const struct rule *chosen = policy_get(policy, KEY_BOUNDARY);
    if (!minimum || starts_with(names, minimum->text))
        return 0;
    if (!chosen) {
        struct rule rule = {KEY_BOUNDARY, minimum->origin, .text = xstrdup(minimum->text)};
        policy_add(policy, &rule);
    } else if (strstr(names, chosen->text) < strstr(names, minimum->text)) {
        autofree char *wanted = rule_describe(chosen);
        autofree char *least = rule_describe(minimum);
        error_set(err, 0, "%s is weaker than %s", wanted, least);
        return fail_with_fix(err, "use --boundary %s", minimum->text);
    }
    return 0;
}

int locks_apply(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    for (enum key lock = KEY_LOCK_WRITE; key_is_managed_only(lock); lock++) {
        if (policy_is_on(policy, lock)) {
            const struct rule *rule = policy_get(policy, lock);
            autofree char *by = rule_describe(rule);
            lock_enforce(policy, lock, by,
                         rule->origin.layer == LAYER_MANAGED ? NULL : &loader->tool_managed);
        }
    }
    /* An administrator who says how TLS is terminated has also said for which hosts. */
    for (enum key key = KEY_INSPECT; key <= KEY_TLS_TERMINATE; key++) {
        const struct rule *rule = policy_get(policy, key);
        if (!rule || rule->origin.layer != LAYER_MANAGED || (key == KEY_INSPECT && !rule->number))
            continue;
        autofree char *by = rule_describe(rule);
        policy_remove_if(policy, KEY_NO_INSPECT, is_locked_out, &(struct locking){by, NULL});
    }
    if (loader->tool_locks_domains)
        lock_enforce(policy, KEY_LOCK_DOMAINS, "the agent's managed settings",
                     &loader->tool_managed);
    if (loader->tool_locks_reads)
        lock_enforce(policy, KEY_LOCK_READ, "the agent's managed settings", &loader->tool_managed);
    if (policy_is_on(policy, KEY_LOCK_WRITE) && policy->workspace &&
        path_within(policy->home, policy->workspace)) {
        autofree char *by = rule_describe(policy_get(policy, KEY_LOCK_WRITE));
        error_set(err, 0, "--workspace %s holds the home directory, which %s forbids",
                  policy->workspace, by);
        return fail_with_fix(err, "name a project's directory");
    }
    return enforce_minimum_boundary(policy, err);
}
