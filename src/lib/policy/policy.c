#include "lib/policy/policy.h"

#include "lib/base/mem.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

const struct rule *policy_get(const struct policy *policy, enum key key)
{
    const struct rule_list *list = &policy->lists[key];
    return list->count ? &list->rules[list->count - 1] : NULL;
}

bool policy_is_on(const struct policy *policy, enum key key)
{
    const struct rule *rule = policy_get(policy, key);
    return rule && (key_type(key) != TYPE_BOOL || rule->number != 0);
}

bool policy_lists(const struct policy *policy, enum key key, const char *text)
{
    for_each_rule (rule, policy, key) {
        if (streq(rule->text, text))
            return true;
    }
    return false;
}

/* Rules arrive in runs with one origin, so only the latest few names are worth a look. */
static const char *keep_name(struct policy *policy, const char *name)
{
    enum {
        RECENT = 16
    };
    struct strv *names = &policy->names;
    if (!name)
        return NULL;
    for (size_t back = 1; back <= RECENT && back <= names->count; back++) {
        if (streq(names->items[names->count - back], name))
            return names->items[names->count - back];
    }
    strv_add(names, name);
    return names->items[names->count - 1];
}

struct rule *policy_add(struct policy *policy, struct rule *rule)
{
    struct rule_list *list = &policy->lists[rule->key];
    rule->origin.file = keep_name(policy, rule->origin.file);
    rule->origin.key = keep_name(policy, rule->origin.key);
    list->rules = array_grow(list->rules, list->count, sizeof *rule);
    size_t at = list->count++;
    for (; at > 0 && list->rules[at - 1].origin.layer > rule->origin.layer; at--)
        list->rules[at] = list->rules[at - 1];
    list->rules[at] = *rule;
    *rule = (struct rule){0};
    return &list->rules[at];
}

void policy_remove(struct policy *policy, enum key key, size_t index)
{
    struct rule_list *list = &policy->lists[key];
    rule_free(&list->rules[index]);
    list->count--;
    memmove(&list->rules[index], &list->rules[index + 1],
            (list->count - index) * sizeof list->rules[0]);
}

void policy_remove_if(struct policy *policy, enum key key,
                      bool (*unwanted)(struct policy *policy, const struct rule *rule,
                                       const void *with),
                      const void *with)
{
    struct rule_list *list = &policy->lists[key];
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (unwanted(policy, &list->rules[i], with))
            rule_free(&list->rules[i]);
        else
            list->rules[kept++] = list->rules[i];
    }
    list->count = kept;
}

void policy_free(struct policy *policy)
{
    for (enum key key = KEY_NONE; key < KEY_END; key++) {
        for (size_t i = 0; i < policy->lists[key].count; i++)
            rule_free(&policy->lists[key].rules[i]);
        free(policy->lists[key].rules);
    }
    free(policy->workspace);
    free(policy->shared_git);
    free(policy->start);
    free(policy->home);
    layout_free(&policy->layout);
    strv_free(&policy->sources);
    strv_free(&policy->warnings);
    strv_free(&policy->notes);
    strv_free(&policy->variables);
    json_decref(policy->ignored);
    strv_free(&policy->names);
    git_targets_free(&policy->git_user_targets);
    strv_free(&policy->git_untracked);
    strv_free(&policy->git_configs);
    *policy = (struct policy){0};
}

void policy_destroy(struct policy *policy)
{
    if (policy)
        policy_free(policy);
    free(policy);
}

const char *policy_below_workspace(const struct policy *policy, const char *path)
{
    return policy->workspace ? path_below(path, policy->workspace) : NULL;
}

const struct rule *write_rule_covering(const struct policy *policy, enum key key, const char *path)
{
    const struct rule_list *list = &policy->lists[key];
    for (size_t i = list->count; i-- > 0;) {
        if (rule_covers(&list->rules[i], path))
            return &list->rules[i];
    }
    return NULL;
}

bool policy_covers(const struct policy *policy, enum key key, const char *path)
{
    return write_rule_covering(policy, key, path) != NULL;
}

bool policy_may_have_written(const struct policy *policy, const char *path)
{
    return policy_below_workspace(policy, path) || policy_covers(policy, KEY_ALLOW_WRITE, path);
}

const char *policy_variable(const struct policy *policy, const char *name)
{
    for_each_string (entry, &policy->variables) {
        if (starts_with(*entry, name) && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    }
    return NULL;
}
