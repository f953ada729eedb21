#include "gateway/secrets/entries.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

bool entry_covers(const struct entry *entry, const struct host *host, uint16_t port)
{
    for (size_t i = 0; i < entry->host_count; i++)
        if (host_pattern_matches(&entry->hosts[i], host, port))
            return true;
    return false;
}

/* A mask yields to a deny from a higher layer, and to one of its very name from its own. */
static bool is_denied(const struct policy *policy, const struct rule *mask)
{
    if (mask->key != KEY_SECRET_ENV)
        return false;
    for_each_rule (deny, policy, KEY_DENY_ENV) {
        if (deny->origin.layer > mask->origin.layer
                ? rule_removes(deny, mask->text, NULL)
                : deny->origin.layer == mask->origin.layer && streq(deny->text, mask->text))
            return true;
    }
    return false;
}

static void add_host(struct entry *entry, const struct host_pattern *pattern)
{
    entry->hosts = array_grow(entry->hosts, entry->host_count, sizeof *entry->hosts);
    entry->hosts[entry->host_count++] = *pattern;
}

int entry_add_hosts(struct entry *entry, const json_t *hosts, struct error *err)
{
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const char *text = json_string_value(json_array_get(hosts, i));
        struct host_pattern pattern;
        if (host_pattern_parse(text ? text : "", &pattern, err) < 0)
            return fail_within(err, "injectHosts of %s", entry->name);
        add_host(entry, &pattern);
    }
    return 0;
}

static int add_hosts(struct entry *entry, const struct policy *policy, struct error *err)
{
    const json_t *hosts = entry->how.hosts;
    if (!hosts)
        for_each_rule (rule, policy, KEY_ALLOW_HOST)
            add_host(entry, rule->host);
    return entry_add_hosts(entry, hosts, err);
}

static int add_rules(struct entries *entries, const struct policy *policy, enum key key,
                     struct error *err)
{
    for_each_rule (rule, policy, key) {
        if (is_denied(policy, rule))
            continue;
        entries->items = array_grow(entries->items, entries->count, sizeof *entries->items);
        struct entry *entry = &entries->items[entries->count++];
        *entry = (struct entry){.key = key,
                                .layer = rule->origin.layer,
                                .name = xstrdup(rule->text),
                                .how = secret_settings_read(rule->detail)};
        if (add_hosts(entry, policy, err) < 0)
            return -1;
    }
    return 0;
}

static json_t *read_aws_pairs(const struct policy *policy)
{
    static const char standard_id[] = "AWS_ACCESS_KEY_ID";
    json_t *pairs = json_array();
    bool paired = false;
    for_each_rule (rule, policy, KEY_AWS_PAIR) {
        const char *id = json_text(rule->detail, "accessKeyIdVar");
        paired |= id && streq(id, standard_id);
        (void)json_array_append_new(pairs, json_deep_copy(rule->detail));
    }
    if (!paired)
        (void)json_array_append_new(pairs,
                                    json_pack("{ssss}", "accessKeyIdVar", standard_id,
                                              "secretAccessKeyVar", "AWS_SECRET_ACCESS_KEY"));
    return pairs;
}

int entries_read(const struct policy *policy, struct entries *entries, struct error *err)
{
    const struct rule *sigv4 = policy_get(policy, KEY_SIGV4);
    entries->sigv4 = sigv4 ? json_deep_copy(sigv4->detail) : NULL;
    entries->aws_pairs = read_aws_pairs(policy);
    entries->plain_text = policy_is_on(policy, KEY_PLAINTEXT_INJECT);
    if (add_rules(entries, policy, KEY_SECRET_ENV, err) < 0)
        return -1;
    return add_rules(entries, policy, KEY_SECRET_FILE, err);
}

void entry_free(struct entry *entry)
{
    free(entry->name);
    free(entry->hosts);
    json_decref(entry->how.document);
}

void entries_free(struct entries *entries)
{
    for (size_t i = 0; i < entries->count; i++)
        entry_free(&entries->items[i]);
    free(entries->items);
    json_decref(entries->aws_pairs);
    json_decref(entries->sigv4);
    *entries = (struct entries){0};
}
