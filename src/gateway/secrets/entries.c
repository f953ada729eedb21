#include "gateway/secrets/entries.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

struct secret_settings secret_settings_read(const json_t *detail)
{
    json_t *document = json_deep_copy(detail);
    const json_t *source = json_object_get(document, "source");
    return (struct secret_settings){
        .document = document,
        .is_file = json_object_get(document, "path"),
        .extract = json_text(document, "extract"),
        .on_no_match = json_text(document, "onExtractNoMatch"),
        .decodes = json_object_get(document, "decode"),
        .claims = json_object_get(document, "maskClaims"),
        .masks_duplicates = json_is_true(json_object_get(document, "maskDuplicates")),
        .hosts = json_object_get(document, "injectHosts"),
        .in_body = json_is_true(json_object_get(document, "injectBody")),
        .has_source = source,
        .source_file = json_text(source, "file"),
        .source_command = json_object_get(source, "command"),
        .source_lifetime = json_integer_value(json_object_get(source, "ttl")),
    };
}

struct entry **entries_end(struct entry **list)
{
    while (*list)
        list = &(*list)->next;
    return list;
}

struct entry *entry_add(struct entry **list, enum key key, const char *name)
{
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){.key = key, .name = xstrdup(name)};
    *entries_end(list) = entry;
    return entry;
}

struct entry *entry_find(struct entry *list, const char *name)
{
    for (struct entry *entry = list; name && entry; entry = entry->next)
        if (entry->key != KEY_AGENT && streq(entry->name, name))
            return entry;
    return NULL;
}

int entry_add_host(struct entry *entry, const char *pattern, struct error *err)
{
    struct host_pattern parsed;
    if (host_pattern_parse(pattern ? pattern : "", &parsed, err) < 0)
        return fail_within(err, "injectHosts of %s", entry->name);
    (void)array_add(entry->hosts, entry->host_count, parsed);
    return 0;
}

bool entry_covers(const struct entry *entry, const struct host *host, uint16_t port)
{
    for (size_t i = 0; entry->values && i < entry->host_count; i++)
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

static int add_rules(struct entry **list, const struct policy *policy, enum key key,
                     struct error *err)
{
    for_each_rule (rule, policy, key) {
        if (is_denied(policy, rule))
            continue;
        struct entry *entry = entry_add(list, key, rule->text);
        entry->layer = rule->origin.layer;
        entry->how = secret_settings_read(rule->detail);
        if (!entry->how.hosts)
            for_each_rule (allowed, policy, KEY_ALLOW_HOST)
                (void)array_add(entry->hosts, entry->host_count, *allowed->host);
        for_each_json (host, entry->how.hosts)
            if (entry_add_host(entry, json_string_value(host), err) < 0)
                return -1;
    }
    return 0;
}

int entries_read(const struct policy *policy, struct entry **list, struct error *err)
{
    if (add_rules(list, policy, KEY_SECRET_ENV, err) < 0)
        return -1;
    return add_rules(list, policy, KEY_SECRET_FILE, err);
}

/* Whether both take the same value and give the same stand-ins. */
static bool are_masked_alike(const struct entry *left, const struct entry *right)
{
    static const char *const keys[] = {"extract", "decode", "maskClaims", "maskDuplicates",
                                       "source"};
    for_each_in (key, keys) {
        const json_t *one = json_object_get(left->how.document, *key);
        const json_t *other = json_object_get(right->how.document, *key);
        if (one != other && !json_equal(one, other))
            return false;
    }
    return true;
}

int entries_update(const struct policy *policy, struct entry *list, struct error *err)
{
    __attribute__((cleanup(entries_free))) struct entry *wanted = NULL;
    if (entries_read(policy, &wanted, err) < 0)
        return -1;
    for (const struct entry *fresh = wanted; fresh; fresh = fresh->next) {
        const struct entry *entry = entry_find(list, fresh->name);
        if (!entry || !are_masked_alike(entry, fresh)) {
            error_set(err, 0, "secret %s is %s, and secrets are read only at the start",
                      fresh->name, entry ? "now masked in another way" : "new");
            return fail_with_fix(err, "start bawn again");
        }
    }
    for (struct entry *entry = list; entry; entry = entry->next) {
        if (entry->key == KEY_AGENT)
            continue;
        const struct entry *fresh = entry_find(wanted, entry->name);
        entry->host_count = 0;
        for (size_t i = 0; fresh && i < fresh->host_count; i++)
            (void)array_add(entry->hosts, entry->host_count, fresh->hosts[i]);
        entry->how.in_body = fresh && fresh->how.in_body;
    }
    return 0;
}

void entries_free(struct entry **list)
{
    while (*list) {
        autofree struct entry *entry = *list;
        *list = entry->next;
        free(entry->name);
        free(entry->hosts);
        free(entry->partly_shown);
        json_decref(entry->how.document);
        values_release(entry->values);
        values_release(entry->scrubbed);
    }
}
