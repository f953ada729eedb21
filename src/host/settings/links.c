/* A rule that widens must not follow a link that an earlier sandbox could have made: a grant of
 * ./build would else become a grant of whatever the last run pointed ./build at. */
#include "host/settings/loader.h"
#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/glob.h"

struct link_check {
    struct resolver *resolver;
    const struct strv *areas; /* where a sandbox may have written */
};

/* A write grant may follow a link that stays within what was writable anyway. */
static bool escapes(const struct rule *rule, const char *link, const char *area)
{
    const char *below = path_below(link, area);
    return below && *below && (rule->key != KEY_ALLOW_WRITE || !path_within(rule->real, area));
}

/* Returns the link, which the caller frees, or NULL. */
static char *find_planted(const struct policy *policy, const struct rule *rule,
                          const struct link_check *check)
{
    if (rule->origin.layer == LAYER_DEFAULT || streq(rule->text, rule->real))
        return NULL;
    /* What is hidden cannot be replaced, but a project can come with both a link and its deny. */
    if (rule->key == KEY_ALLOW_READ && policy_lists(policy, KEY_DENY_READ, rule->text) &&
        !(policy->workspace && path_within(rule->text, policy->workspace)))
        return NULL;
    autofree char *base = rule->glob ? glob_base(rule->text) : xstrdup(rule->text);
    autofree char *resolved = rule_base(rule);
    autolocation struct location location = resolver_locate(check->resolver, base);
    /* A sandbox that is running may have removed its link since the rule followed it. */
    if (!streq(location.real, resolved))
        return steal(base);
    for_each_string (link, &location.links) {
        for_each_string (area, check->areas) {
            if (escapes(rule, *link, *area))
                return xstrdup(*link);
        }
    }
    return NULL;
}

static bool drop_if_planted(struct policy *policy, const struct rule *rule, const void *check)
{
    autofree char *link = find_planted(policy, rule, check);
    if (!link)
        return false;
    autofree char *shown = rule_describe(rule);
    add_note(
        &policy->warnings,
        "%s is ignored: %s is a link that a sandbox could have made; if you mean %s, name that",
        shown, link, rule->real);
    return true;
}

int links_check(struct loader *loader, struct error *err)
{
    static const enum key widening[] = {KEY_ALLOW_WRITE, KEY_ALLOW_READ, KEY_UNPROTECT,
                                        KEY_ALLOW_SOCKET, KEY_ALLOW_DEVICE};
    static const enum key opened[] = {KEY_EVENTS, KEY_KERNEL};
    struct policy *policy = loader->policy;
    autostrv struct strv areas = {0};
    if (policy->workspace)
        strv_add(&areas, policy->workspace);
    for_each_rule (grant, policy, KEY_ALLOW_WRITE) {
        if (!streq(grant->real, "/"))
            strv_add_owned(&areas, rule_base(grant));
    }
    const struct link_check check = {&loader->resolver, &areas};
    for_each_in (key, widening)
        policy_remove_if(policy, *key, drop_if_planted, &check);
    for_each_in (key, opened) {
        const struct rule *rule = policy_get(policy, *key);
        autofree char *link = rule ? find_planted(policy, rule, &check) : NULL;
        if (link) {
            autofree char *shown = rule_describe(rule);
            error_set(err, 0, "%s: %s is a link that a sandbox could have made", shown, link);
            return fail_with_fix(err, "remove the link, or name %s itself", rule->real);
        }
    }
    return 0;
}
