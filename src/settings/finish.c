/* What can be settled only when every rule is known. */
#include "base/io.h"
#include "base/mem.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/glob.h"
#include "policy/verdict.h"
#include "settings/loader.h"

#include <dirent.h>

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
    DIR *root = opendir("/");
    if (!root)
        return fail_errno(err, "cannot list /, which %s hides", origin.key);
    policy_remove_if(policy, KEY_DENY_READ, is_root, NULL);
    for (const struct dirent *entry; (entry = readdir(root));) {
        autofree char *path = path_join("/", entry->d_name);
        autofree char *real = real_path(path);
        if (!streq(real, path) || streq(path, "/dev") || streq(path, "/proc") ||
            streq(path, "/tmp"))
            continue;
        struct rule rule = {KEY_DENY_READ, origin, steal(path), steal(real),
                            .detail = json_pack("{sb}", "wholeDisk", true)};
        policy_add(policy, &rule);
    }
    (void)closedir(root);
    return 0;
}

/* A mask is the way to use something that a lower or equal layer keeps out. */
static bool beats_mask(const struct rule *deny, const struct rule *mask)
{
    return deny->origin.layer > mask->origin.layer || json_object_get(deny->detail, "credential");
}

/* Whether the variable or file stays out if its mask goes. An allow may have reopened it. */
static bool is_safe_unmasked(const struct policy *policy, const struct rule *mask, const char *real)
{
    struct policy unmasked = *policy;
    unmasked.lists[KEY_SECRET_ENV] = (struct rule_list){0};
    struct verdict verdict =
        real ? verdict_read(policy, real) : verdict_env(&unmasked, mask->text, NULL);
    return !verdict_allows(&verdict);
}

static bool is_denied_outright(struct policy *policy, const struct rule *mask, const void *with)
{
    (void)with;
    autofree char *real = mask->key == KEY_SECRET_FILE ? real_path(mask->text) : NULL;
    enum key denies = real ? KEY_DENY_READ : KEY_DENY_ENV;
    if (!is_safe_unmasked(policy, mask, real))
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
        const char *text = policy->lists[key].rules[i].text;
        if (json_object_get(seen, text))
            policy_remove(policy, key, i);
        else
            json_object_set_new_nocheck(seen, text, json_null());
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
    if (exposure == READABLE)
        return;
    struct rule *deny = add_default_path(loader, KEY_DENY_READ, name, path);
    if (exposure == ALWAYS_HIDDEN)
        deny->detail = json_pack("{sb}", "final", true);
}

/* Files that the gateway reads or runs outside. */
static void guard_gateway_files(struct loader *loader)
{
    const struct policy *policy = loader->policy;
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
        size_t i;
        json_t *entry;
        json_array_foreach (json_object_get(rule->detail, "extraCaCertPaths"), i, entry)
            guard_file(loader, "certificate", json_string_value(entry), READABLE);
        json_array_foreach (json_object_get(rule->detail, "clientCertificates"), i, entry) {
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

static void explain_idle_rules(struct policy *policy)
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

static void drop_lifted_limits(struct policy *policy)
{
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        const struct rule *rule = key_is_limit(key) ? policy_get(policy, key) : NULL;
        bool lifted = rule && rule->number == NO_LIMIT;
        while (lifted && policy->lists[key].count > 0)
            policy_remove(policy, key, 0);
    }
}

int policy_finish(struct loader *loader, struct error *err)
{
    struct policy *policy = loader->policy;
    confine_root_globs(policy, KEY_DENY_READ);
    confine_root_globs(policy, KEY_ALLOW_READ);
    if (spread_root_deny(policy, err) < 0)
        return -1;
    /* A source stays hidden even if its mask then gives way. */
    guard_gateway_files(loader);
    keep_last_masks(policy, KEY_SECRET_ENV);
    keep_last_masks(policy, KEY_SECRET_FILE);
    policy_remove_if(policy, KEY_SECRET_ENV, is_denied_outright, NULL);
    policy_remove_if(policy, KEY_SECRET_FILE, is_denied_outright, NULL);
    drop_lifted_limits(policy);
    explain_idle_rules(policy);
    explain_idle_grants(policy);
    return check_open_walls(loader, err);
}
