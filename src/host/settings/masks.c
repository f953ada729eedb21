/* Which masks stand, and the rules for the files behind them. */
#include "host/settings/loader.h"
#include "lib/base/io.h"
#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/roots.h"
#include "lib/policy/verdict.h"

/* A mask is the way to use something that a lower or equal layer keeps out. */
static bool beats_mask(const struct rule *deny, const struct rule *mask)
{
    return deny->origin.layer > mask->origin.layer || json_object_get(deny->detail, "credential");
}

static bool is_denied_outright(struct policy *policy, const struct rule *mask, const void *with)
{
    (void)with;
    autofree char *real = mask->key == KEY_SECRET_FILE ? real_path(mask->text) : NULL;
    enum key denies = real ? KEY_DENY_READ : KEY_DENY_ENV;
    /* It must stay out if its mask goes, and an allow may have reopened it. */
    struct verdict unmasked =
        real ? verdict_read(policy, real) : verdict_env_unmasked(policy, mask->text, NULL);
    if (verdict_allows(&unmasked))
        return false;
    for_each_rule (deny, policy, denies) {
        if (beats_mask(deny, mask) &&
            (real ? rule_covers(deny, real) : rule_removes(deny, mask->text, NULL))) {
            autofree char *shown = rule_describe(mask);
            autofree char *by = rule_describe(deny);
            add_note(&policy->warnings, "%s is ignored because of %s", shown, by);
            return true;
        }
    }
    return false;
}

/* Of several masks for one variable or file, the highest layer's last one stands. */
static void keep_last_masks(struct policy *policy, enum key key)
{
    autojson json_t *seen = policy->lists[key].count > 1 ? json_object() : NULL;
    for (size_t i = policy->lists[key].count; seen && i-- > 0;) {
        if (!set_add(seen, policy->lists[key].rules[i].text))
            policy_remove(policy, key, i);
    }
}

enum exposure {
    READABLE,
    HIDDEN,
    ALWAYS_HIDDEN, /* the gateway covers it whatever the rules say, so no flag is suggested */
};

static void guard_file(struct loader *loader, const char *name, const char *path,
                       enum exposure exposure)
{
    if (!path || path[0] != '/')
        return;
    add_default_path(loader, KEY_PROTECT, name, path);
    if (exposure == HIDDEN)
        add_default_path(loader, KEY_DENY_READ, name, path);
    else if (exposure == ALWAYS_HIDDEN)
        hide_for_good(loader, name, path);
}

/* Also in a run that terminates no TLS, since a later one would trust what this one added. */
static void guard_roots(struct loader *loader)
{
    for (size_t i = 0; bundle_variables[i]; i++)
        guard_file(loader, "trusted roots", getenv(bundle_variables[i]), READABLE);
    guard_file(loader, "trusted roots", getenv(NODE_ROOTS_VARIABLE), READABLE);
    const char *named = getenv(ROOT_DIRECTORIES_VARIABLE);
    autostrv struct strv directories = {0};
    strv_split(&directories, named ? named : "", ":");
    for_each_string (directory, &directories)
        guard_file(loader, "trusted roots", *directory, READABLE);
}

/* Files that the gateway reads or runs outside. */
static void guard_gateway_files(struct loader *loader)
{
    const struct policy *policy = loader->policy;
    guard_roots(loader);
    for_each_rule (rule, policy, KEY_SECRET_ENV) {
        const json_t *origin = json_object_get(rule->detail, "source");
        const json_t *program = json_array_get(json_object_get(origin, "command"), 0);
        guard_file(loader, "source of a secret", json_text(origin, "file"), ALWAYS_HIDDEN);
        guard_file(loader, "source of a secret", json_string_value(program), READABLE);
    }
    for_each_rule (rule, policy, KEY_SECRET_FILE)
        guard_file(loader, "masked file", rule->text, READABLE);
    for_each_rule (rule, policy, KEY_TLS_TERMINATE) {
        guard_file(loader, "private key", rule_detail(rule, "caKeyPath"), HIDDEN);
        guard_file(loader, "certificate", rule_detail(rule, "caCertPath"), READABLE);
        for_each_json (entry, json_object_get(rule->detail, "extraCaCertPaths"))
            guard_file(loader, "certificate", json_string_value(entry), READABLE);
        for_each_json (entry, json_object_get(rule->detail, "clientCertificates")) {
            guard_file(loader, "private key", json_text(entry, "keyPath"), HIDDEN);
            guard_file(loader, "certificate", json_text(entry, "certPath"), READABLE);
        }
    }
    for_each_rule (rule, policy, KEY_PARENT_PROXY) {
        const char *urls[] = {rule_detail(rule, "http"), rule_detail(rule, "https")};
        if ((urls[0] && strchr(urls[0], '@')) || (urls[1] && strchr(urls[1], '@')))
            guard_file(loader, "settings with a proxy's password", rule->origin.file, HIDDEN);
    }
}

/* A wildcard or a range stands for several. Ports of one host do not. */
static bool allows_several_hosts(const struct policy *policy)
{
    const struct host *first = NULL;
    for_each_rule (rule, policy, KEY_ALLOW_HOST) {
        const struct host_pattern *pattern = rule->host;
        if ((pattern->kind != PATTERN_EXACT &&
             (pattern->kind != PATTERN_RANGE || strchr(rule->text, '/'))) ||
            (first && !host_equal(first, &pattern->host)))
            return true;
        first = &pattern->host;
    }
    return false;
}

/* Without injectHosts a secret goes to every allowed host, which only sandbox-runtime means. */
static int check_recipients(const struct loader *loader, enum key key, struct error *err)
{
    for_each_rule (mask, loader->policy, key) {
        if (loader->request->base == BASE_SRT || json_object_get(mask->detail, "injectHosts") ||
            !allows_several_hosts(loader->policy))
            continue;
        autofree char *shown = rule_describe(mask);
        error_set(err, 0, "%s has no injectHosts, and several hosts are allowed", shown);
        return fail_with_fix(err, "list the hosts that may receive it in its injectHosts");
    }
    return 0;
}

int masks_settle(struct loader *loader, struct error *err)
{
    static const enum key keys[] = {KEY_SECRET_ENV, KEY_SECRET_FILE};
    /* A source stays hidden even if its mask then gives way. */
    guard_gateway_files(loader);
    for_each_in (key, keys) {
        keep_last_masks(loader->policy, *key);
        policy_remove_if(loader->policy, *key, is_denied_outright, NULL);
        if (check_recipients(loader, *key, err) < 0)
            return -1;
    }
    return 0;
}
