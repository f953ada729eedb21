#include "lib/policy/listing.h"

#include "lib/base/mem.h"
#include "lib/base/text.h"
#include "lib/policy/verdict.h"

enum {
    LISTING_VERSION = 1,
};

static const char withheld[] = "(not shown)";

char *rule_shown_value(const struct rule *rule)
{
    /* A default holds only paths of bawn's, unless it extends what was inherited. */
    bool plain = rule->origin.layer == LAYER_DEFAULT && !strchr(rule->text, ' ');
    if (key_type(rule->key) != TYPE_ASSIGNMENT || plain)
        return xstrdup(rule->text);
    return xasprintf("%.*s=%s", (int)strcspn(rule->text, "="), rule->text, withheld);
}

static void withhold_login(json_t *detail, const char *name)
{
    const char *url = json_text(detail, name);
    const char *sign = url ? strrchr(url, '@') : NULL;
    if (!sign)
        return;
    size_t scheme = strspn(url, "abcdefghijklmnopqrstuvwxyz5");
    int kept = starts_with(url + scheme, "://") ? (int)(scheme + strlen("://")) : 0;
    json_object_set_new(detail, name, json_sprintf("%.*s%s%s", kept, url, withheld, sign));
}

json_t *rule_shown_detail(const struct rule *rule)
{
    json_t *detail = json_deep_copy(rule->detail);
    if (rule->key == KEY_PARENT_PROXY) {
        withhold_login(detail, "http");
        withhold_login(detail, "https");
    }
    json_t *source = json_object_get(detail, "source");
    if (json_object_get(source, "command"))
        json_object_set_new(source, "command", json_string(withheld));
    return detail;
}

void policy_removed_variables(const struct policy *policy, char *const *inherited,
                              struct strv *names)
{
    for (; inherited && *inherited; inherited++) {
        const char *equals = strchr(*inherited, '=');
        autofree char *name = equals ? xstrndup(*inherited, (size_t)(equals - *inherited)) : NULL;
        if (name && verdict_env(policy, name, equals + 1).outcome != OUTCOME_ALLOW)
            strv_add(names, name);
    }
    strv_sort_unique(names);
}

static json_t *text_or_null(const char *text)
{
    return text ? json_from_text(text) : json_null();
}

static json_t *list_texts(const struct strv *texts)
{
    json_t *list = json_array();
    for_each_string (text, texts)
        json_array_append_new(list, json_from_text(*text));
    return list;
}

static const char *layer_name(enum layer layer)
{
    static const char *const names[] = {
        [LAYER_DEFAULT] = "default",     [LAYER_PROFILE] = "profile", [LAYER_USER] = "user",
        [LAYER_WORKSPACE] = "workspace", [LAYER_NAMED] = "named",     [LAYER_FLAG] = "flag",
        [LAYER_MANAGED] = "managed",
    };
    return names[layer];
}

static json_t *list_rule(const struct rule *rule)
{
    autofree char *value = rule_shown_value(rule);
    json_t *entry = json_pack("{ss so ss so so so*}", "key", key_place(rule->key), "value",
                              json_from_text(value), "layer", layer_name(rule->origin.layer),
                              "file", text_or_null(rule->origin.file), "origin",
                              text_or_null(rule->origin.key), "detail", rule_shown_detail(rule));
    if (rule->real) {
        json_object_set_new(entry, "real", json_from_text(rule->real));
        json_object_set_new(entry, "glob", json_boolean(rule->glob));
    }
    if (rule->number != 0 && key_type(rule->key) != TYPE_BOOL)
        json_object_set_new(entry, "number", json_integer((json_int_t)rule->number));
    return entry;
}

json_t *policy_listing(const struct policy *policy, char *const *inherited)
{
    json_t *rules = json_array();
    for (enum key key = KEY_NONE + 1; key < KEY_END; key++) {
        for_each_rule (rule, policy, key) {
            if (key_is_list(key) || rule == policy_get(policy, key))
                json_array_append_new(rules, list_rule(rule));
        }
    }
    autostrv struct strv removed = {0};
    policy_removed_variables(policy, inherited, &removed);
    return json_pack("{si so so so so so so}", "version", LISTING_VERSION, "workspace",
                     text_or_null(policy->workspace), "files", list_texts(&policy->sources),
                     "rules", rules, "removedVariables", list_texts(&removed), "warnings",
                     list_texts(&policy->warnings), "notes", list_texts(&policy->notes));
}
